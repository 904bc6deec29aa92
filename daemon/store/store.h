/* The durable store. The loop submits operations; the store's thread performs them in that order,
 * commits together all that arrived during the last sync, and completes them on the loop in the
 * same order, each exactly once and only after the sync. An operation sees the effects of those
 * before it. Nothing is written when a task starts: after a crash it is simply queued still.
 *
 * A shared store serves many hosts. There a fetch claims its tasks for this host, under a lease,
 * and what the others do arrives as news. For tasks with neither kind of key, appends and fetches
 * may overtake a success, on which they do not depend.
 *
 * Every function here is for the loop thread, and only store_open() and store_close() wait. */
#pragma once

#include "daemon/base/loop.h"
#include "daemon/base/task_record.h"
#include "pool/pool.h"

struct store;

struct store_counts {
    uint64_t ready; /* queued and not behind a key; the running ones too */
    uint64_t delayed;
    uint64_t behind_key;
    uint64_t failed;
    uint64_t held_keys;     /* failed tasks that have a key */
    uint64_t backlog_bytes; /* payloads of the unfinished and the failed */
    uint64_t kept;          /* finished, not counting the failed */
    uint64_t kept_bytes;    /* what those take up, overhead included */
    uint64_t unique_keys;
};

/* One executor's tasks. Lives as long as the store. */
struct store_queue {
    const char *name;
    struct store_counts counts; /* as of the commit whose operations are being completed */
    void *user;
    bool indexed; /* the store's */
    struct store_queue *next;
};

/* A task read from the store. */
struct store_row {
    struct task_record record;
    struct store_queue *queue;
    struct store_row *next;
};

enum store_status {
    STORE_OK,
    STORE_NOT_FOUND,
    STORE_DUPLICATE,          /* append: its UNIQUE key and payload are those of `existing_id` */
    STORE_CONFLICT,           /* append: `existing_id` has the key and another payload;
                                 requeue, settle: the task's state does not allow it */
    STORE_BACKLOG_FULL,       /* append: by count */
    STORE_BACKLOG_BYTES_FULL, /* append: by bytes */
    STORE_DISK_FULL,          /* nothing was written */
    STORE_ERROR,              /* a write may yet turn up after a crash; repeating it is safe, but
                                 for an append that has neither kind of key */
    STORE_LOST,               /* settle, remove: the claim has ended, or is another host's */
    STORE_CANCELLING,         /* settle: another host has cancelled it, and it must end so */
};

struct note {
    char *name;
    struct blob *value; /* NULL if it has been deleted */
    struct note *next;
};

/* The arrays of ids in operations. */
struct store_ids {
    uint64_t *items;
    size_t count;
};

/* Below, "releases" means: adds to `rows` each task that became ready or delayed as a side effect.
 * Ready ones come with their payload until the operation has loaded STORE_LOAD_BYTES.
 * A task that a release or a fetch finds unreadable becomes failed, and is in `rows` as such. */
#define STORE_LOAD_BYTES (4 * MIB)

enum store_op_kind {
    /* Stores `task`, which is queued or delayed, behind its key if another stored task has that.
     * A duplicate of a failed task queues that one again, with this deadline, and releases it. */
    STORE_APPEND,
    /* Records an attempt's or a task's end: `task` is delayed (to retry) or in a final state. It
     * writes state, attempts, times and output. Ending in any state but failed releases the next
     * task of its key, and cancelled or expired frees its UNIQUE key. A failed task can only be
     * cancelled, one behind its key can neither fail nor retry, and one that has finished in
     * another state is NOT_FOUND. */
    STORE_SETTLE,
    /* Deletes task `id`, finished or not, and its UNIQUE key; releases the next of its key. */
    STORE_REMOVE,
    /* Sets `cancelling` on task `id`. */
    STORE_MARK_CANCELLING,
    /* Makes task `id` ready and releases it, if it has failed (its attempts start again, without a
     * deadline), or if it is delayed and `requeue.even_delayed`. */
    STORE_REQUEUE,
    /* Reads ready tasks in queue order (rank: priority and id), with payloads and last errors.
     * A shared store claims them, and always starts from the first that nobody has claimed. */
    STORE_FETCH,
    /* Does a bounded share of what time brings: releases delayed tasks that are due, lists in
     * `sweep.overdue` unfinished tasks past their deadline (without ending them), and deletes
     * finished tasks and UNIQUE keys that are no longer to be kept. A shared store also lists
     * there the ready tasks that are `cancelling` and that nobody has claimed. */
    STORE_SWEEP,
    /* Reads task `id` into `rows`, with its output. `queue` is not needed. */
    STORE_LOOKUP,
    /* Reads a page of tasks in one state, without payloads or results. */
    STORE_LIST,
    /* Reads the first few ready tasks of each priority, the lowest first, without payloads. The one
     * that has waited longest is among them, unless there are hundreds of priorities. */
    STORE_OLDEST,
    /* Sets `existing_id` to the first stored task that has `task`'s key, or gives NOT_FOUND. */
    STORE_FIND_KEY,
    /* Gives what an append of `task` would for its UNIQUE key (DUPLICATE, CONFLICT, and a failed
     * task queued again), or NOT_FOUND. Stores no new task. */
    STORE_FIND_UNIQUE,
    /* Sets a note, or deletes it if the value is NULL. */
    STORE_PUT_NOTE,
    /* Shared: frees the claims of hosts whose leases have ended, and fills in `news`. */
    STORE_NEWS,
    /* Shared: reads those of `watch.ids` that have ended or had more than `watch.attempts`. */
    STORE_WATCH,
};

/* Where a listing goes on; zeroed for its start. */
struct store_cursor {
    int64_t section, position, id;
};

/* The caller zeroes it, fills in its kind's inputs, and leaves it and all it points to unchanged
 * until `done`. The store only reads `task`, and takes no reference to its blobs. */
struct store_op {
    enum store_op_kind kind;
    void (*done)(struct store_op *op);
    struct store_queue *queue;
    const struct task_record *task;
    uint64_t id;

    enum store_status status;
    uint64_t existing_id;
    struct store_row *rows; /* for `done` to free */

    union {
        struct {
            uint64_t backlog, backlog_bytes; /* limits */
            bool behind_key;                 /* out */
            /* Shared, for a ready task with neither kind of key: stores it as claimed, if a fetch
             * could claim it and no other ready task of its queue waits. */
            bool wants_claim;
            uint32_t claim; /* out: the lease, if it did */
        } append;
        struct {
            bool was_ready; /* it is stored as ready and `task` is whole, which saves a read */
        } settle;
        struct {
            bool only_if_claimed;
        } mark;
        struct {
            bool even_delayed;
        } requeue;
        struct {
            bool reversed; /* lifo */
            bool from_start;
            struct pool_rank from; /* inclusive. Out, if `more`: the first that was left out */
            uint32_t count;
            uint64_t bytes; /* at least one task is read, whatever its size */
            bool more;      /* out */
            /* Shared: first gives back this host's claims in the queue, but for these. */
            const struct store_ids *keep_only;
            struct store_ids only; /* Shared: if there are any, it claims no others. */
        } fetch;
        struct {
            uint64_t highest_id; /* Shared: unless 0, larger ids are passed over. */
        } find_key;
        struct {
            int64_t now_ms, keep_ms;
            uint64_t keep_bytes;
            struct store_row *overdue; /* out: without payloads; for `done` to free */
            int64_t next_ms; /* out: when there is more to do, not counting what is overdue
                                already; now_ms if work is left; NEVER if none is in sight */
        } sweep;
        struct {
            bool with_payload;
        } lookup;
        struct {
            enum task_state state;      /* queued: the ready in order, then those behind a key */
            struct store_cursor cursor; /* in and out */
            uint32_t count;
            bool more;             /* out; a page may be short, even empty, and still have more */
            bool behind_key_first; /* queued: those two the other way round */
        } list;
        struct {
            uint32_t count; /* for each priority */
        } oldest;
        struct {
            const char *name;
            const struct blob *value;
            bool numbered; /* if another host has used the number that ends `name`, take the next */
            int64_t made_ms;
            bool failed_before; /* the store's own */
        } note;
        struct {
            int64_t notes_version;       /* in and out; 0 is before all notes */
            struct note *notes;          /* out: those changed since, oldest first */
            struct store_ids cancelling; /* out: among this host's claims */
            struct blob *hosts;          /* out: a JSON list of their reports, each with an id */
        } news;                          /* what comes out is for `done` to free */
        struct {
            struct store_ids ids, attempts;
            struct store_ids gone; /* out: for `done` to free */
        } watch;
    };

    struct store_op *next; /* the store's */
};

/* Opens or creates the database and migrates it. The caller holds the database's lock. Returns
 * NULL with the reason in `error`, leaving a file that it refuses untouched. */
struct store *store_open(struct loop *loop, const char *path, struct buffer *error);

struct lease_terms {
    int64_t length_ns;
    int timer; /* a timerfd, which is kept set to shortly before the lease's end */
};

/* The same for the PostgreSQL database at `url`. Messages call it `name`. */
struct store *store_open_shared(struct loop *loop, const char *url, const char *name,
                                const struct lease_terms *terms, struct buffer *error);
/* For when store_idle() holds. Takes NULL. */
void store_close(struct store *store);
/* Whether every operation and backup has completed. */
bool store_idle(const struct store *store);

/* The operation is handed over, together with its neighbours, before the loop next waits. */
void store_submit(struct store *store, struct store_op *op);
/* For one that nobody waits on. It shares the sync of the next that comes within 2 ms. */
void store_submit_unhurried(struct store *store, struct store_op *op);
/* Someone may now be waiting on such an operation. */
void store_hurry(struct store *store);
void store_rows_free(struct store_row *rows);
void store_notes_free(struct note *notes);
/* Names the cause of the latest STORE_DISK_FULL or STORE_ERROR, and the file or disk. NULL while
 * all is well; the store finds out by itself when it is again. */
const char *store_trouble(const struct store *store);

/* Finds or adds a queue. A new one is written with its first task. */
struct store_queue *store_queue(struct store *store, const char *name);
struct store_queue *store_queues(struct store *store);

/* Has `found` hear of each queue that another host adds, before any of its tasks is handed out. */
void store_on_new_queue(struct store *store, void (*found)(void *context, const char *name),
                        void *context);

/* A larger id than any before it on this host, across restarts too. Returns 0 in the rare case that
 * the reserved ids are used up because the disk has long been failing. */
uint64_t store_next_id(struct store *store);
/* A task with a larger id was accepted by another host. */
uint64_t store_last_id(const struct store *store);

/* NULL unless the store is shared. */
struct lease *store_lease(const struct store *store);

/* Notes are small named values, such as pauses. Visits those that were there at opening. */
void store_each_note(struct store *store,
                     void (*visit)(void *context, const char *name, struct slice value),
                     void *context);

/* Stored times are on a clock that starts as the wall clock but does not follow its jumps while
 * the daemon runs, and carries on from there after a restart. In milliseconds, it reads
 * monotonic time + monotonic_offset_ms, and wall time + wall_offset_ms. */
struct store_clock {
    int64_t monotonic_offset_ms; /* only store_correct_clock() changes it */
    int64_t wall_offset_ms;
};

struct store_clock store_clock(const struct store *store);
/* Shared: brings the clock back to the database's, from which a suspension, drift or a step has
 * parted it. Returns the milliseconds that it added. */
int64_t store_correct_clock(struct store *store);

/* Writes a consistent, synced copy to a new file of mode 0600, on a thread of its own. `error` is
 * NULL on success. An existing file is never replaced. */
void store_backup(struct store *store, const char *path,
                  void (*done)(void *context, const char *error), void *context);
