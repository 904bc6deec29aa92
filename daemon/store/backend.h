/* What the store needs of a database. The sql_*.c files provide it with SQLite, and postgres/ with
 * PostgreSQL. After opening, and unless it says otherwise, a function is for the store's thread. */
#pragma once

#include "daemon/store/store.h"

#define ID_BLOCK 10000000
/* The stored state of a queued task that is behind its key. It sorts after every other. */
#define BEHIND_KEY 8

/* What the store keeps about itself. */
struct store_meta {
    uint64_t reserved_ids; /* no id above this has been handed out */
    int64_t wall_offset_ms;
};

struct counts_change {
    struct store_queue *queue;
    struct store_counts counts;
};

/* Operations in order; zeroed when empty. */
struct op_list {
    struct store_op *first, *last;
};

static inline void op_list_join(struct op_list *list, struct op_list more)
{
    if (!more.first)
        return;
    *(list->first ? &list->last->next : &list->first) = more.first;
    list->last = more.last;
}

struct batch {
    struct store_op *ops;
    /* Links to `last` the operations that have arrived since, so that they share its sync. */
    void (*take_latecomers)(struct batch *batch, struct store_op *last);
    /* Takes those that have arrived since, waiting until then for any. NULL if there are none. */
    struct store_op *(*await_ops)(struct batch *batch, int64_t until_ns);
    /* Has the next batch begin with these, which are not among `ops`. */
    void (*put_back)(struct batch *batch, struct op_list ops);
    int64_t now_ms;
    bool save_meta;
    struct store_meta meta; /* out too: a shared store may give a later block of ids */

    bool meta_saved;       /* out */
    struct buffer changes; /* out: struct counts_change, oldest first */
    char *trouble;         /* out: allocated, or NULL if all is well */
};

/* What a database holds at opening. The caller takes it over, even if opening fails. */
struct backend_contents {
    struct store_meta meta;
    struct store_queue *queues;
    struct note *notes;
};

/* `self` is what the backend's own function for opening returned. */
struct backend_functions {
    bool takes_latecomers; /* so it can begin while the loop still submits */
    void (*close)(void *self);
    /* For any thread. The backend may know the name already. */
    struct store_queue *(*queue_new)(void *self, const char *name);
    /* After `close`, for each queue that the store has been given. */
    void (*queue_free)(struct store_queue *queue);

    /* Performs the operations in order, and returns once their effects are synced. */
    void (*perform)(void *self, struct batch *batch);
    /* Does the housekeeping that cannot wait for a quiet moment. Call it after each batch. */
    void (*keep_up)(void *self);
    /* Does a short step of the housekeeping that can. Returns whether more is left. */
    bool (*tidy)(void *self);

    /* For any thread. Returns NULL, or an allocated message. */
    char *(*copy)(const void *self, const char *path);
};

void backend_contents_free(struct backend_contents *contents,
                           const struct backend_functions *functions);

struct opened_backend {
    const struct backend_functions *functions;
    void *self; /* NULL if opening failed, with the reason in `error` */
    struct lease *lease;
    const char *way_to_start; /* advice for a daemon to add to that reason, or NULL */
};

struct opened_backend sqlite_open(const char *path, struct backend_contents *contents,
                                  struct buffer *error);
struct opened_backend postgres_open(const char *url, const char *name,
                                    const struct lease_terms *terms,
                                    struct backend_contents *contents, struct buffer *error);

static inline void push(struct buffer *array, const void *item, size_t size)
{
    buffer_append(array, item, size);
    if (array->failed)
        out_of_memory();
}

static inline int stored_state(const struct task_record *task)
{
    return task->behind_key ? BEHIND_KEY : (int)task->state;
}

/* OK, or which of the append's limits is in the way. */
static inline enum store_status backlog_verdict(const struct store_counts *counts,
                                                const struct store_op *op)
{
    if (counts->ready + counts->delayed + counts->behind_key >= op->append.backlog)
        return STORE_BACKLOG_FULL;
    if (counts->backlog_bytes + blob_slice(op->task->payload).size > op->append.backlog_bytes)
        return STORE_BACKLOG_BYTES_FULL;
    return STORE_OK;
}
