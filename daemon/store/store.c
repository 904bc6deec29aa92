/* The loop's side of the store: hands operations to the committer, completes them, and looks after
 * ids and the clock. */
#include "daemon/store/store.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/store/committer.h"
#include "daemon/store/lease.h"

/* A smaller difference between the clocks is not worth a write. */
#define CLOCK_JUMP_MS 500
/* How far from a shared store's clock this host's may drift before it is corrected. */
#define CLOCK_DRIFT_MS 100
#define PROBE_INTERVAL SECOND
/* Operations that are worth starting on while the loop reads the rest of a pipeline. */
#define EARLY_HAND_OVER 32
#define LONGEST_WAIT_FOR_COMPANY (2 * MILLISECOND)

struct named_queue {
    struct store_queue *queue;
    UT_hash_handle hh;
};

struct store {
    struct loop *loop;
    struct opened_backend backend;
    struct committer *committer;
    struct backend_contents contents; /* its `meta` follows what is on disk */
    struct named_queue *queues_by_name;
    void (*found_queue)(void *context, const char *name);
    void *found_context;

    struct op_list submitted;
    size_t submitted_count;
    struct loop_call hand_over;
    struct timer company; /* for operations that are in no hurry */
    size_t outstanding;   /* operations and backups */
    uint64_t last_id;
    bool meta_wanted, meta_under_way;

    int64_t monotonic_offset_ms;
    struct watch clock_jump;

    char *trouble;
    struct timer probe; /* while there is trouble, tries a write now and then */
    struct log_limit trouble_log;
};

struct backup {
    struct store *store;
    char *path, *error;
    void (*done)(void *context, const char *error);
    void *context;
    pthread_t thread;
    bool started;
    struct loop_call call;
};

struct store_clock store_clock(const struct store *store)
{
    int64_t wall_ahead_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
    return (struct store_clock){
        .monotonic_offset_ms = store->monotonic_offset_ms,
        .wall_offset_ms = store->monotonic_offset_ms - wall_ahead_ns / MILLISECOND,
    };
}

int64_t store_correct_clock(struct store *store)
{
    int64_t error_ms = lease_clock_error_ms(store->backend.lease, store->monotonic_offset_ms);
    if (llabs(error_ms) <= CLOCK_DRIFT_MS)
        return 0;
    store->monotonic_offset_ms += error_ms;
    committer_set_clock(store->committer, store->monotonic_offset_ms);
    return error_ms;
}

static bool clock_has_jumped(const struct store *store)
{
    return llabs(store_clock(store).wall_offset_ms - store->contents.meta.wall_offset_ms) >
           CLOCK_JUMP_MS;
}

static bool ids_run_low(const struct store *store)
{
    return store->contents.meta.reserved_ids - store->last_id <= ID_BLOCK / 2;
}

static struct store_meta wanted_meta(const struct store *store)
{
    struct store_meta meta = store->contents.meta;
    if (ids_run_low(store))
        meta.reserved_ids += ID_BLOCK;
    if (clock_has_jumped(store))
        meta.wall_offset_ms = store_clock(store).wall_offset_ms;
    return meta;
}

static void want_meta_saved(struct store *store)
{
    store->meta_wanted = true;
    loop_defer(store->loop, &store->hand_over);
}

static void hand_over(struct loop_call *call)
{
    struct store *store = CONTAINER_OF(call, struct store, hand_over);
    if (store->meta_wanted && !store->meta_under_way) {
        struct store_meta meta = wanted_meta(store);
        store->meta_wanted = false;
        store->meta_under_way = true;
        committer_hand_over(store->committer, store->submitted, &meta);
    } else if (store->submitted.first) {
        committer_hand_over(store->committer, store->submitted, NULL);
    }
    store->submitted = (struct op_list){0};
    store->submitted_count = 0;
    timer_set(store->loop, &store->company, NEVER);
}

static void give_up_on_company(struct timer *timer)
{
    store_hurry(CONTAINER_OF(timer, struct store, company));
}

static void probe(struct timer *timer)
{
    want_meta_saved(CONTAINER_OF(timer, struct store, probe));
}

/* A timer that never falls due, but that the kernel cancels when the wall clock is set. */
static void watch_for_clock_jump(struct store *store)
{
    struct itimerspec never = {.it_value = clock_timespec(NEVER)};
    timerfd_settime(store->clock_jump.fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never,
                    NULL);
}

static void clock_jumped(struct watch *watch, UNUSED uint32_t events)
{
    struct store *store = CONTAINER_OF(watch, struct store, clock_jump);
    watch_for_clock_jump(store);
    want_meta_saved(store);
    if (store->backend.lease) /* The host may have been suspended. */
        lease_renew_now(store->backend.lease);
}

static void take_trouble(struct store *store, struct batch *batch)
{
    if (batch->trouble && !store->trouble)
        log_limited(&store->trouble_log, "%s", batch->trouble);
    else if (!batch->trouble && store->trouble)
        log_limited(&store->trouble_log, "the database works again");
    free(store->trouble);
    store->trouble = batch->trouble;
    batch->trouble = NULL;
    if (store->trouble)
        timer_advance(store->loop, &store->probe, loop_now(store->loop) + PROBE_INTERVAL);
}

static void index_queue(struct store *store, struct store_queue *queue)
{
    struct named_queue *named = NEW(struct named_queue);
    named->queue = queue;
    queue->indexed = true;
    HASH_ADD_KEYPTR(hh, store->queues_by_name, queue->name, strlen(queue->name), named);
}

static void add_queue(struct store *store, struct store_queue *queue)
{
    LL_PREPEND(store->contents.queues, queue);
    index_queue(store, queue);
}

static void take_meta(struct store *store, struct store_meta meta)
{
    /* The ids in between are other hosts'. */
    if (meta.reserved_ids > store->contents.meta.reserved_ids + ID_BLOCK)
        store->last_id = meta.reserved_ids - ID_BLOCK;
    store->contents.meta = meta;
}

static void take_counts(struct store *store, const struct counts_change *change)
{
    change->queue->counts = change->counts;
    if (change->queue->indexed)
        return;
    add_queue(store, change->queue);
    if (store->found_queue)
        store->found_queue(store->found_context, change->queue->name);
}

static void take_outcome(struct store *store, struct batch *batch)
{
    take_trouble(store, batch);
    if (batch->meta_saved)
        take_meta(store, batch->meta);
    const struct counts_change *changes = (const struct counts_change *)batch->changes.data;
    for (size_t i = 0; i < batch->changes.size / sizeof *changes; i++)
        take_counts(store, &changes[i]);
}

static void complete_batch(void *context, struct batch *batch)
{
    struct store *store = context;
    take_outcome(store, batch);
    if (batch->save_meta)
        store->meta_under_way = false;
    /* In trouble, the probe sets the pace. */
    if (!store->trouble && !store->meta_under_way &&
        (store->meta_wanted || ids_run_low(store) || clock_has_jumped(store)))
        want_meta_saved(store);

    struct store_op *op, *next;
    LL_FOREACH_SAFE(batch->ops, op, next) {
        store->outstanding--;
        op->done(op);
    }
}

static void add_op(struct store *store, struct store_op *op)
{
    op->next = NULL;
    if (store->submitted_count++ == EARLY_HAND_OVER && store->backend.functions->takes_latecomers) {
        committer_hand_over_early(store->committer, store->submitted);
        store->submitted = (struct op_list){0};
        store->submitted_count = 1;
        loop_defer(store->loop, &store->hand_over);
    }
    op_list_join(&store->submitted, (struct op_list){op, op});
    store->outstanding++;
}

void store_submit(struct store *store, struct store_op *op)
{
    add_op(store, op);
    store_hurry(store);
}

void store_submit_unhurried(struct store *store, struct store_op *op)
{
    add_op(store, op);
    timer_advance(store->loop, &store->company, loop_now(store->loop) + LONGEST_WAIT_FOR_COMPANY);
}

void store_hurry(struct store *store)
{
    if (store->submitted.first)
        loop_defer(store->loop, &store->hand_over);
}

bool store_idle(const struct store *store)
{
    return !store->outstanding && !store->meta_under_way;
}

const char *store_trouble(const struct store *store)
{
    return store->trouble;
}

void store_rows_free(struct store_row *rows)
{
    struct store_row *row, *next;
    LL_FOREACH_SAFE(rows, row, next) {
        task_record_clear(&row->record);
        free(row);
    }
}

uint64_t store_next_id(struct store *store)
{
    if (store->last_id == store->contents.meta.reserved_ids)
        return 0;
    store->last_id++;
    if (ids_run_low(store) && !store->meta_under_way && !store->trouble)
        want_meta_saved(store);
    return store->last_id;
}

uint64_t store_last_id(const struct store *store)
{
    return store->last_id;
}

struct store_queue *store_queue(struct store *store, const char *name)
{
    struct named_queue *named;
    HASH_FIND_STR(store->queues_by_name, name, named);
    if (named)
        return named->queue;
    struct store_queue *queue = store->backend.functions->queue_new(store->backend.self, name);
    add_queue(store, queue);
    return queue;
}

struct store_queue *store_queues(struct store *store)
{
    return store->contents.queues;
}

void store_on_new_queue(struct store *store, void (*found)(void *context, const char *name),
                        void *context)
{
    store->found_queue = found;
    store->found_context = context;
}

struct lease *store_lease(const struct store *store)
{
    return store->backend.lease;
}

void store_notes_free(struct note *notes)
{
    struct note *note, *next;
    LL_FOREACH_SAFE(notes, note, next) {
        free(note->name);
        blob_unref(note->value);
        free(note);
    }
}

void store_each_note(struct store *store,
                     void (*visit)(void *context, const char *name, struct slice value),
                     void *context)
{
    struct note *note;
    LL_FOREACH(store->contents.notes, note) {
        if (note->value)
            visit(context, note->name, blob_slice(note->value));
    }
}

static void *run_backup(void *argument)
{
    struct backup *backup = argument;
    const struct opened_backend *backend = &backup->store->backend;
    backup->error = backend->functions->copy(backend->self, backup->path);
    loop_post(backup->store->loop, &backup->call);
    return NULL;
}

static void complete_backup(struct loop_call *call)
{
    struct backup *backup = CONTAINER_OF(call, struct backup, call);
    if (backup->started)
        pthread_join(backup->thread, NULL);
    backup->store->outstanding--;
    backup->done(backup->context, backup->error);
    free(backup->error);
    free(backup->path);
    free(backup);
}

void store_backup(struct store *store, const char *path,
                  void (*done)(void *context, const char *error), void *context)
{
    struct backup *backup = NEW(struct backup);
    *backup = (struct backup){
        .store = store,
        .path = must(strdup(path)),
        .done = done,
        .context = context,
        .call.run = complete_backup,
    };
    store->outstanding++;
    int error = store_thread_start(&backup->thread, "backup", run_backup, backup);
    backup->started = !error;
    if (error) {
        backup->error = format_string("cannot start a thread for the backup: %s", strerror(error));
        loop_post(store->loop, &backup->call);
    }
}

/* If the disk fails here, the store still opens: reads work, and the probe tries again. */
static void reserve_first_ids(struct store *store)
{
    store->last_id = store->contents.meta.reserved_ids;
    struct batch batch = {.save_meta = true, .meta = wanted_meta(store)};
    store->backend.functions->perform(store->backend.self, &batch);
    take_outcome(store, &batch);
    buffer_free(&batch.changes);
}

static bool start(struct store *store)
{
    store->clock_jump.fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (store->clock_jump.fd < 0 || loop_watch(store->loop, &store->clock_jump, EPOLLIN) < 0)
        return false;
    watch_for_clock_jump(store);
    store->monotonic_offset_ms =
        store->contents.meta.wall_offset_ms - store_clock(store).wall_offset_ms;

    struct store_queue *queue;
    LL_FOREACH(store->contents.queues, queue) {
        index_queue(store, queue);
    }
    reserve_first_ids(store);
    store->committer = committer_start(store->loop, store->backend, store->monotonic_offset_ms,
                                       complete_batch, store);
    return store->committer;
}

static struct store *store_new(struct loop *loop)
{
    struct store *store = NEW(struct store);
    store->loop = loop;
    store->hand_over.run = hand_over;
    store->company.fire = give_up_on_company;
    store->probe.fire = probe;
    store->clock_jump = (struct watch){.ready = clock_jumped, .fd = -1};
    return store;
}

static struct store *start_or_close(struct store *store, const char *name, struct buffer *error)
{
    if (store->backend.self && start(store))
        return store;
    if (store->backend.self)
        buffer_printf(error, "cannot start the store for %s: %s", name, strerror(errno));
    store_close(store);
    return NULL;
}

struct store *store_open(struct loop *loop, const char *path, struct buffer *error)
{
    struct store *store = store_new(loop);
    store->backend = sqlite_open(path, &store->contents, error);
    if (store->backend.way_to_start)
        buffer_append_string(error, store->backend.way_to_start);
    return start_or_close(store, path, error);
}

struct store *store_open_shared(struct loop *loop, const char *url, const char *name,
                                const struct lease_terms *terms, struct buffer *error)
{
    struct store *store = store_new(loop);
    store->backend = postgres_open(url, name, terms, &store->contents, error);
    return start_or_close(store, name, error);
}

void backend_contents_free(struct backend_contents *contents,
                           const struct backend_functions *functions)
{
    struct store_queue *queue, *next;
    LL_FOREACH_SAFE(contents->queues, queue, next) {
        functions->queue_free(queue);
    }
    store_notes_free(contents->notes);
}

static void free_contents(struct store *store)
{
    struct named_queue *named = store->queues_by_name;
    HASH_CLEAR(hh, store->queues_by_name);
    for (struct named_queue *next; named; named = next) {
        next = named->hh.next;
        free(named);
    }
    backend_contents_free(&store->contents, store->backend.functions);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    committer_stop(store->committer);
    if (store->backend.self)
        store->backend.functions->close(store->backend.self);
    loop_cancel_deferred(store->loop, &store->hand_over);
    timer_set(store->loop, &store->probe, NEVER);
    loop_unwatch(store->loop, &store->clock_jump);
    if (store->clock_jump.fd >= 0)
        close(store->clock_jump.fd);
    free_contents(store);
    free(store->trouble);
    free(store);
}
