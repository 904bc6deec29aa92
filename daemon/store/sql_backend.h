/* What the files of the SQLite backend share. All of it belongs to the store's thread. */
#pragma once

#include "daemon/base/log.h"
#include "daemon/store/backend.h"
#include "daemon/store/sql.h"

/* A larger payload goes into `payloads`, where changes to its task do not rewrite it. */
#define INLINE_PAYLOAD_BYTES 1024

#define UNREADABLE_RECORD "its record in the database is unreadable"

#define INSERT_SIZES 3
#define INSERT_WIDTHS 3

enum table {
    TABLE_TASKS, /* unfinished and failed */
    TABLE_FINISHED,
    TABLES
};

struct queue {
    struct store_queue public; /* the loop's, except for the name */
    int64_t id;                /* 0 until it has a task */
    struct store_counts counts, committed;
    bool has_row;
    bool unsaved; /* its row in `queues` is behind */
    struct queue *next_unsaved;
    UT_hash_handle hh;
};

/* A row of `tasks` or `finished`. Allocated ones are freed with store_rows_free(). */
struct row {
    struct store_row public;
    uint64_t output_size;
    bool has_output;
    bool garbled; /* a column holds what we would never have put there */
    bool bundled;
    int64_t rank;
};

/* The last held-back inserts into `tasks`, which could become one bundle. */
struct run {
    size_t count, bytes;
};

struct tally {
    uint64_t highest_id; /* of any task so far */
    uint64_t uncounted;  /* tasks appended since the counts were saved */
    bool must_save;      /* the counts could not be worked out from those tasks alone */
};

struct backend {
    struct sql sql;
    char *path;
    struct batch *batch; /* being performed */
    char *trouble;

    struct queue *queues_by_id, *unsaved;
    int64_t last_queue_id;
    struct tally tally, committed_tally;

    /* Writes held back, to be done with few statements. */
    struct buffer inserts[TABLES]; /* struct store_row, with borrowed blobs */
    struct buffer deletes;         /* uint64_t, ids of ready tasks */
    struct run run;
    char *insert_texts[TABLES][INSERT_WIDTHS][INSERT_SIZES];

    bool distrust;         /* check what settles say about their tasks */
    uint64_t loaded;       /* bytes that the current operation has read */
    struct buffer damaged; /* uint64_t: tasks whose payloads lie on damaged pages */
    struct log_limit unreadable_log;

    int folder;
    int64_t room; /* bytes that this transaction may still append, or ROOM_UNKNOWN */
    bool full;    /* a write of this batch found the disk full */
    bool short_of_room;
    int log_pages;
    bool log_stuck; /* the last checkpoint failed */
    bool written;   /* since free pages were last counted */
    bool shrinking;
};

static inline struct queue *queue_of(struct store_queue *queue)
{
    return CONTAINER_OF(queue, struct queue, public);
}

static inline struct row *row_of(struct store_row *row)
{
    return (struct row *)row;
}

static inline enum table table_of(enum task_state state)
{
    return state > TASK_FAILED ? TABLE_FINISHED : TABLE_TASKS;
}

static inline bool has_separate_payload(const struct task_record *task)
{
    return task->payload_size > INLINE_PAYLOAD_BYTES && task->state != TASK_SUCCEEDED;
}

/* sql_backend.c. Takes over `trouble`. */
void set_trouble(struct backend *db, char *trouble);

/* sql_counts.c */
struct store_queue *backend_queue_new(const char *name);
void backend_queue_free(struct store_queue *queue);
void counts_load(struct backend *db, struct store_queue **queues);
/* Gives the counts for changing. The queue has an id afterwards. */
struct store_counts *counts_change(struct backend *db, struct store_queue *queue);
void counts_add(struct backend *db, const struct row *row);
void counts_subtract(struct backend *db, const struct row *row);
/* Adds a new task and its UNIQUE key. */
void counts_append(struct backend *db, const struct row *row);
/* For the end of a transaction: before its commit, and after its commit or its rollback. */
void counts_save(struct backend *db);
void counts_commit(struct backend *db);
void counts_roll_back(struct backend *db);
uint64_t kept_size(const struct row *row);

/* sql_write.c. Each of these keeps the counts right. */
int64_t rank_of(const struct task_record *task);
/* These two are held back until rows_flush(); the row's blobs must last until then. */
void row_append(struct backend *db, const struct row *row);
/* `stored` has ended as `ended`. If `stored` is ready, it may be a guess: a wrong one fails the
 * transaction with SQLITE_MISMATCH. */
void row_finish(struct backend *db, const struct row *stored, const struct row *ended);
/* Writes and takes over the state, attempts, times and `cancelling` of `changed`. */
void row_update(struct backend *db, struct row *row, const struct task_record *changed);
void row_set_output(struct backend *db, uint64_t id, const struct blob *output);
/* Deletes rows, with their payloads, from one table and queue. */
void rows_delete(struct backend *db, struct store_row *rows);
void rows_flush(struct backend *db);
/* Writes the held-back inserts of one table, each as a row. */
void rows_insert_held(struct backend *db, enum table table);
/* Forgets what is held back. */
void rows_discard(struct backend *db);
void rows_close(struct backend *db);

/* sql_bundles.c. None of these changes the counts. */
/* SQL for the id of the bundle that may hold task `id`, or NULL. */
#define BUNDLE_AT(id)                                                                              \
    "(SELECT iif(members IS NULL, NULL, id) FROM tasks WHERE id >= " id " ORDER BY id LIMIT 1)"

/* For each new task, before it is counted and held back. */
void run_note_append(struct backend *db, const struct store_row *row);
void run_end(struct backend *db);
/* Afterwards task `id` has a row of its own, if it is stored at all. */
void bundle_break_up(struct backend *db, uint64_t id);
/* Returns how many of the tasks from `first` to `last` it found in bundles. */
size_t bundles_delete(struct backend *db, uint64_t first, uint64_t last);

/* sql_read.c */
#define ROW_COLUMNS                                                                                \
    "id, queue, state, rank, owner, submitted, payload_size, attempts, started, finished,"         \
    " priority, due, deadline, cancelling, members, key, unique_key, payload, length(output)"

/* A query under way. It gives a bundle's members as if each had a row. */
struct rows {
    struct backend *db;
    sqlite3_stmt *query;
    struct store_row *members; /* of the latest bundle, yet to be given */
    bool descending;
    int64_t first_rank, first_id; /* members of this rank that come before this id are left out */
};

/* Starts a query for ROW_COLUMNS, once all that was held back is written. */
struct rows rows_query(struct backend *db, const char *text, const struct sql_value *values);
/* The next row, with its payload only if that is inline, and without its output. */
struct row *rows_next(struct rows *rows);
/* For whoever stops before the last row. */
void rows_end(struct rows *rows);
/* The first row, or NULL; ends the query. */
struct row *rows_first(struct rows rows);
struct row *row_find(struct backend *db, enum table table, uint64_t id);
struct row *row_find_anywhere(struct backend *db, uint64_t id);
/* The task that holds the key. With no holder, the next in line. */
struct row *row_find_by_key(struct backend *db, struct store_queue *queue, const struct blob *key);
void row_free(struct row *row);
/* Returns false if the row is unreadable. */
bool row_load_payload(struct backend *db, struct row *row);
void row_load_output(struct backend *db, struct row *row);

/* sql_tasks.c */
/* Makes a task queued or delayed, as its due time says, and adds it to op->rows. Takes `row`. */
void task_release(struct backend *db, struct store_op *op, struct row *row,
                  struct task_record changed, int64_t now_ms);
/* Likewise, but makes it failed. */
void task_fail_unreadable(struct backend *db, struct store_op *op, struct row *row);

/* The operations, in sql_tasks.c, sql_queries.c and sql_sweep.c. */
typedef enum store_status operation(struct backend *db, struct store_op *op);
operation perform_append, perform_settle, perform_remove, perform_mark_cancelling, perform_requeue,
    perform_find_unique, perform_fetch, perform_lookup, perform_list, perform_oldest,
    perform_find_key, perform_sweep;

/* sql_disk.c */
#define ROOM_UNKNOWN INT64_MIN

void backend_keep_up(void *self);
bool backend_tidy(void *self);
void disk_watch(struct backend *db);
/* Whether that many bytes of new tasks still leave room for outcomes. If not, sets the trouble. */
bool disk_take_room(struct backend *db, uint64_t bytes);
void disk_checkpoint(struct backend *db);
/* Makes the connection's failure the trouble, and recovers from it. */
enum store_status disk_report_failure(struct backend *db);
