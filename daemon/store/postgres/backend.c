/* Opening the PostgreSQL backend, and turning batches into transactions. */
#include "daemon/store/postgres/postgres.h"

#define RECONNECT_INTERVAL (200 * MILLISECOND)
/* Beyond a lease, for which a frozen host can keep a lock. */
#define EXTRA_PATIENCE (5 * SECOND)
#define MOST_TRIES 5
/* Each claim steps over the index entries of earlier ones until a vacuum, and autovacuum looks only
 * once a minute. A large backlog is left to it, since vacuuming that would hold submits up. */
#define CLAIMS_PER_VACUUM 30000
#define LARGEST_VACUUMED_BACKLOG 200000

/* A note is in force on its host at once, so the others have to get it in the end. */
struct unsaved_note {
    struct store_op op;
    char *name;
    struct blob *value;
    struct unsaved_note *next;
};

static void keep_unsaved_note(struct postgres *db, const struct store_op *op)
{
    struct unsaved_note *note = NEW(struct unsaved_note);
    const struct blob *value = op->note.value;
    note->name = must(strdup(op->note.name));
    note->value = value ? blob_new(value->data, value->size) : NULL;
    note->op = (struct store_op){
        .kind = STORE_PUT_NOTE,
        .note = {note->name, note->value, op->note.numbered, op->note.made_ms, true}};
    LL_APPEND(db->unsaved_notes, note);
}

static void drop_unsaved_notes(struct postgres *db)
{
    struct unsaved_note *note, *next;
    LL_FOREACH_SAFE(db->unsaved_notes, note, next) {
        free(note->name);
        blob_unref(note->value);
        free(note);
    }
    db->unsaved_notes = NULL;
}

static void call_for_host(struct postgres *db, const char *text)
{
    struct parameters parameters = {0};
    put_number(&parameters, db->host);
    link_ask(&db->link, text, &parameters);
}

static bool reconnect(struct postgres *db)
{
    if (link_is_open(&db->link))
        return true;
    if (clock_now_ns() < db->reconnect_ns)
        return false;
    link_connect_and_migrate(&db->link);
    call_for_host(db, "SELECT evict($1)");
    if (db->link.failure)
        db->reconnect_ns = clock_now_ns() + RECONNECT_INTERVAL;
    return !db->link.failure;
}

static bool try_once(struct postgres *db)
{
    struct batch *batch = db->batch;
    if (!reconnect(db))
        return false;
    calls_begin(db);
    for (struct unsaved_note *note = db->unsaved_notes; note; note = note->next)
        calls_add(db, &note->op);
    company_add_ops(db);
    calls_flush(db);
    bool wants_ids = batch->save_meta && batch->meta.reserved_ids > db->reserved_ids;
    size_t ids = 0;
    if (wants_ids) {
        struct parameters parameters = {0};
        put_number(&parameters, ID_BLOCK);
        ids = link_send(&db->link, "SELECT reserve_ids($1)", &parameters);
    }
    size_t counts = counts_send(db);
    if (!link_commit(&db->link))
        return false;

    db->changed = db->unsaved_notes;
    replies_take(db);
    counts_take(db, link_result(&db->link, counts));
    drop_unsaved_notes(db);
    if (wants_ids)
        db->reserved_ids = next_number(&(struct fields){.result = link_result(&db->link, ids)});
    batch->meta.reserved_ids = db->reserved_ids;
    batch->meta_saved = batch->save_meta;
    company_note_commit(db);
    return true;
}

static void fail_batch(struct postgres *db)
{
    db->batch->trouble =
        format_string("cannot use the database %s: %s", db->name, db->link.failure);
    for (struct store_op *op = db->batch->ops; op; op = op->next) {
        op->status = STORE_ERROR;
        op->rows = NULL;
        if (op->kind == STORE_PUT_NOTE)
            keep_unsaved_note(db, op);
    }
}

static void perform(void *self, struct batch *batch)
{
    struct postgres *db = self;
    db->batch = batch;
    db->host = lease_id(db->lease);
    bool done = try_once(db);
    for (int tries = 1; !done && db->link.deadlocked && tries < MOST_TRIES; tries++)
        done = try_once(db);
    lease_note_batch(db->lease, done);
    if (!done)
        fail_batch(db);
    else if (db->changed)
        lease_announce(db->lease);
    db->batch = NULL;
}

static void keep_up(void *self)
{
    struct postgres *db = self;
    if (db->claimed_since_vacuum < CLAIMS_PER_VACUUM)
        return;
    db->claimed_since_vacuum = 0;
    struct fields stored = link_ask(
        &db->link, "SELECT sum(tasks)::bigint FROM counts WHERE kind NOT IN (4, 6, 7, 10)", NULL);
    if (next_number(&stored) <= LARGEST_VACUUMED_BACKLOG)
        link_script(&db->link, "VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON) tasks, counts");
}

static bool tidy(UNUSED void *self)
{
    return false;
}

static char *copy(UNUSED const void *self, UNUSED const char *path)
{
    return format_string("the tasks are in PostgreSQL; back its schema executord up with pg_dump");
}

/* Giving the lease up spares the other hosts the wait for its end. */
static void close_backend(void *self)
{
    struct postgres *db = self;
    if (db->lease) {
        db->host = lease_id(db->lease);
        lease_stop(db->lease);
        db->link.patience_ns = SECOND;
        call_for_host(db, "SELECT leave($1)");
    }
    link_close(&db->link);
    HASH_CLEAR(hh, db->queues);
    drop_unsaved_notes(db);
    buffer_free(&db->calls);
    buffer_free(&db->called);
    buffer_free(&db->appends);
    buffer_free(&db->successes);
    buffer_free(&db->run);
    free(db->url);
    free(db->name);
    free(db);
}

static const struct backend_functions functions = {
    .close = close_backend,
    .queue_new = queue_named,
    .queue_free = queue_free,
    .perform = perform,
    .keep_up = keep_up,
    .tidy = tidy,
    .copy = copy,
};

/* Stored times are on the database's clock. The least offset that fits its answer keeps hosts whose
 * clocks agree in step, however slow that answer is. */
static int64_t clock_offset_ms(struct postgres *db)
{
    int64_t before_ms = clock_wall_ms();
    struct fields now = link_ask(&db->link, "SELECT now_ms()", NULL);
    int64_t database_ms = next_number(&now), after_ms = clock_wall_ms() + 1; /* now_ms() rounds */
    return database_ms - MIN(MAX(database_ms, before_ms), after_ms);
}

/* The queues follow with the counts of the first batch. */
static void load_contents(struct postgres *db, struct backend_contents *contents)
{
    struct fields notes = link_ask(&db->link, "SELECT name, value FROM notes", NULL);
    for (; notes.row < PQntuples(notes.result); notes.row++, notes.column = 0) {
        struct note *note = NEW(struct note);
        note->name = must(strdup(next_text(&notes)));
        note->value = next_blob(&notes);
        LL_PREPEND(contents->notes, note);
    }
    contents->meta.wall_offset_ms = clock_offset_ms(db);
}

struct opened_backend postgres_open(const char *url, const char *name,
                                    const struct lease_terms *terms,
                                    struct backend_contents *contents, struct buffer *error)
{
    struct postgres *db = NEW(struct postgres);
    db->url = must(strdup(url));
    db->name = must(strdup(name));
    db->link = (struct link){.url = db->url, .patience_ns = terms->length_ns + EXTRA_PATIENCE};
    pthread_mutex_init(&db->queues_lock, NULL);
    struct buffer reason = {0};
    if (link_connect_and_migrate(&db->link))
        load_contents(db, contents);
    if (!db->link.failure)
        db->lease = lease_start(db->url, terms, &reason);
    if (db->lease)
        return (struct opened_backend){&functions, db, .lease = db->lease};
    buffer_printf(error, "cannot use the database %s: %s", name,
                  db->link.failure ?: buffer_string(&reason));
    buffer_free(&reason);
    close_backend(db);
    return (struct opened_backend){.functions = &functions};
}
