/* What the store needs of a database. The sql_*.c files provide it with SQLite.
 * After backend_open(), and unless it says otherwise, a function is for the store's thread. */
#pragma once

#include "daemon/store/store.h"

struct backend;

/* What the store keeps about itself. */
struct store_meta {
    uint64_t reserved_ids; /* no id above this has been handed out */
    int64_t wall_offset_ms;
};

struct counts_change {
    struct store_queue *queue;
    struct store_counts counts;
};

struct batch {
    struct store_op *ops;
    int64_t now_ms;
    bool save_meta;
    struct store_meta meta;

    bool meta_saved;       /* out */
    struct buffer changes; /* out: struct counts_change, oldest first */
    char *trouble;         /* out: allocated, or NULL if all is well */
};

struct note {
    char *name;
    struct blob *value;
    struct note *next;
};

/* What a database holds at opening. The caller takes it over, even if opening fails. */
struct backend_contents {
    struct store_meta meta;
    struct store_queue *queues;
    struct note *notes;
};

struct backend *backend_open(const char *path, struct backend_contents *contents,
                             struct buffer *error);
/* Takes NULL. */
void backend_close(struct backend *backend);

/* For any thread. A queue is freed only after the backend is closed. */
struct store_queue *backend_queue_new(const char *name);
void backend_queue_free(struct store_queue *queue);

/* Performs the operations in order, and returns once their effects are synced. */
void backend_perform(struct backend *backend, struct batch *batch);
/* Does the housekeeping that cannot wait for a quiet moment. Call it after each batch. */
void backend_keep_up(struct backend *backend);
/* Does a short step of the housekeeping that can. Returns whether more is left. */
bool backend_tidy(struct backend *backend);

/* For any thread. Returns NULL, or an allocated message. */
char *backend_copy(const struct backend *backend, const char *path);
