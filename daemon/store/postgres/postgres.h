/* What the files of the PostgreSQL backend share. The operations themselves are functions in
 * schema/postgresql/. Unless it says otherwise, all of it belongs to the store's thread. */
#pragma once

#include <pthread.h>

#include "daemon/store/lease.h"
#include "daemon/store/postgres/link.h"

struct shared_queue {
    struct store_queue public; /* the loop's, except for the name */
    struct store_counts read;  /* at the last commit, over all hosts */
    struct store_counts expected;
    uint64_t expected_in; /* which try at a batch */
    bool reported;
    bool claiming, waiting; /* among the held appends: one has a claim; a ready one has none */
    UT_hash_handle hh;
};

struct company {
    size_t appends, fetches;
};

struct postgres {
    char *url, *name;
    struct link link;
    int64_t reconnect_ns; /* no sooner */
    struct lease *lease;
    uint64_t reserved_ids;
    uint64_t claimed_since_vacuum;
    struct unsaved_note *unsaved_notes;
    struct company awaited;            /* what the last commit is likely to bring on */
    int64_t gathered_ns, committed_ns; /* of the last batch */
    bool left_successes;               /* for this batch, which must not leave them again */

    pthread_mutex_t queues_lock; /* guards the table, to which any thread may add */
    struct shared_queue *queues;

    /* The batch that is being performed. */
    struct batch *batch;
    uint64_t tries; /* at all batches so far */
    uint32_t host;
    struct buffer calls;              /* struct call */
    struct buffer called;             /* struct store_op *, in the order of the calls */
    struct buffer appends, successes; /* struct store_op *, held back to share a call */
    struct buffer run;                /* likewise: lookups or removals that follow each other */
    uint64_t held_bytes;
    bool changed; /* something that other hosts may wait for */
};

/* One statement, for `count` operations from `first` on in `called`. */
struct call {
    size_t result, first, count;
};

static inline struct shared_queue *shared_queue_of(struct store_queue *queue)
{
    return CONTAINER_OF(queue, struct shared_queue, public);
}

static inline bool has_keys(const struct task_record *task)
{
    return task->key || task->unique;
}

static inline bool is_plain_success(const struct store_op *op)
{
    return op->kind == STORE_SETTLE && op->task->state == TASK_SUCCEEDED && !has_keys(op->task);
}

/* queues.c */
struct store_queue *queue_named(void *self, const char *name);
void queue_free(struct store_queue *queue);
size_t counts_send(struct postgres *db);
void counts_take(struct postgres *db, const PGresult *result);
/* Those that were last read, and what this try at a batch has added to them. */
struct store_counts *counts_expected(const struct postgres *db, struct store_queue *queue);

/* company.c */
/* Adds the batch's operations to the calls. Others may join it, and successes may leave it. */
void company_add_ops(struct postgres *db);
void company_note_commit(struct postgres *db);

/* calls.c */
void calls_begin(struct postgres *db);
void calls_add(struct postgres *db, struct store_op *op);
/* Has the server begin on the successes that are held back. */
void calls_start_successes(struct postgres *db);
void calls_flush(struct postgres *db);

/* replies.c. After the commit: fills in the outputs of the operations. */
void replies_take(struct postgres *db);

/* lease.c. Returns once it has a lease; or NULL, with the reason in `error`. */
struct lease *lease_start(const char *url, const struct lease_terms *terms, struct buffer *error);
/* Tells the other hosts that there is news. Any thread. */
void lease_announce(struct lease *lease);
/* The lease is not renewed once batches have failed for its whole length. */
void lease_note_batch(struct lease *lease, bool committed);
void lease_stop(struct lease *lease);
