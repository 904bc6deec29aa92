/* A thread pool with the admission rule of Java's ThreadPoolExecutor: below core, start a thread;
 * otherwise queue; on a full queue, start a thread up to max; otherwise reject.
 *
 * Every function may be called from any thread, and hooks run with no lock held unless they say so.
 * An accepted task either runs, or is handed back by exactly one call. Times are monotonic. */
#pragma once

#include "pool/settings.h"
#include "pool/sorted.h"

#include <assert.h>
#include <pthread.h>

struct pool;

/* Queue order is by priority (higher first), then by sequence; POOL_LIFO is the exact reverse. */
struct pool_rank {
    int32_t priority;
    uint64_t sequence;
};

bool pool_rank_precedes(enum pool_order order, struct pool_rank a, struct pool_rank b);

/* Embedded in the caller's own record, zeroed before its first use, and left alone while queued.
 * A ready_ns of 0 is filled in only if the task queues while grow_after is a duration, so an
 * owner that reads oldest_ready_ns sets it. */
struct pool_task {
    struct pool_rank rank; /* a sequence of 0 is replaced by the next in arrival order */
    size_t bytes;          /* counts against queue_bytes */
    int64_t ready_ns;      /* when it began to wait, for grow_after */
    bool stored;           /* has a copy elsewhere: takes no capacity and is never evicted */
    bool urgent;           /* goes ahead of the whole queue and is never evicted */
    bool ages_in_turn;     /* counts as no older than any task that queued before it */

    /* The rest belongs to the pool. */
    bool in_line;
    struct pool_task *prev, *next;
    struct pool_queue *queue; /* NULL unless it is queued */
    struct pool_task *ahead;  /* one that may run soon after it, or may be gone: only to prefetch */
    struct pool_node by_age, by_rank;
};

/* A task in line uses only its first bytes. */
#define POOL_TASK_IN_LINE_BYTES offsetof(struct pool_task, by_age.in_tree)

#define POOL_NOTE_WORDS (64 / sizeof(uintptr_t))

/* What pool_append() queues, by value. Without a `task`, the owner's words are all there is. */
union pool_note {
    struct {
        struct pool_task *task;
        size_t bytes;
        int64_t ready_ns; /* not 0 */
        uintptr_t owner[5];
    };
    uintptr_t words[POOL_NOTE_WORDS];
};

static_assert(sizeof(union pool_note) == sizeof(uintptr_t[POOL_NOTE_WORDS]), "words cover a note");

/* For an owner that calls pool_append(). A note stays one until it runs, unless another call needs
 * it in the queue proper. That call cannot fail, so the owner sets records aside beforehand. The
 * last two hooks run on any thread, one at a time, with a lock of the pool held. */
struct pool_note_hooks {
    /* Takes the place of both `run` and `done`. */
    void (*run)(void *context, void *thread, const union pool_note *note);
    /* Sets aside records for this many notes in all. Returns for how many it has. */
    uint64_t (*reserve)(void *context, uint64_t notes);
    /* Turns a note into one of those records. The pool sets every field of the pool_task. */
    struct pool_task *(*record)(void *context, const union pool_note *note);
};

/* All run on a pool thread, which has every signal blocked. Only `run` is required. */
struct pool_hooks {
    void *context;
    /* Returns this thread's state, which the other hooks receive. */
    void *(*thread_start)(void *context);
    void (*run)(void *context, void *thread, struct pool_task *task);
    /* Follows `run` once the thread counts as free, so a caller that it wakes finds room.
     * The pool does not touch the task again. Keep it brief: the thread's next task waits. */
    void (*done)(void *context, struct pool_task *task);
    /* After pool_refresh(): at once on an idle thread, after its task on a busy one. */
    void (*thread_refresh)(void *context, void *thread);
    void (*thread_stop)(void *context, void *thread);
    /* Once, after a shutdown, when the last thread has run thread_stop; if there was none, inside
     * the call that left the pool shut down and empty. pool_destroy() then returns promptly. */
    void (*terminated)(void *context);
    struct pool_note_hooks notes;
};

enum pool_admission {
    POOL_STARTED,  /* a thread has it */
    POOL_QUEUED,   /* it waits in the queue */
    POOL_REJECTED, /* no room, or no thread could be created */
    POOL_CLOSED,   /* the pool is shutting down */
    /* From pool_submit() only: */
    POOL_DISCARDED,
    POOL_RUN_IN_CALLER,
};

struct pool_figures {
    uint32_t threads;
    uint32_t active;
    uint32_t largest; /* the most threads it ever had */
    uint64_t queued;  /* includes queued_stored */
    uint64_t queued_bytes;
    uint64_t queued_stored;
    uint64_t queued_stored_bytes;
    int64_t oldest_ready_ns; /* of the queued tasks; INT64_MAX if there is none */
    uint64_t last_sequence;  /* how many tasks it has accepted, if it numbered them all */
};

/* Threads are named after `name`. Returns 0 or a negative errno. A thread that `prestart` cannot
 * create is no error: a later task starts it. */
int pool_create(const char *name, const struct pool_settings *settings,
                const struct pool_hooks *hooks, struct pool **pool);
/* Takes effect at once, and never interrupts or drops a task. Needs core <= max and max >= 1. */
void pool_configure(struct pool *pool, const struct pool_settings *settings);
void pool_refresh(struct pool *pool);
struct pool_figures pool_figures(struct pool *pool);

/* Applies the admission rule, then the rejection policy; POOL_BLOCK waits in here, unless
 * `may_block` is false. A task that discard_oldest pushed out is returned in the list *evicted,
 * linked by `next`. */
enum pool_admission pool_submit(struct pool *pool, struct pool_task *task, bool may_block,
                                struct pool_task **evicted);

/* A short cut for a stream of tasks that age in turn, and have no rank and no other flag. Returns
 * false unless the task is sure to be queued; pool_submit() then decides. */
bool pool_append(struct pool *pool, const union pool_note *note);
/* Gives back the memory that the short cut uses, if the pool is idle. */
void pool_trim(struct pool *pool);

/* Nothing in the pool keeps time for grow_after. Call this after queueing, pool_configure() or
 * opening the gate, and again by the time it returns (INT64_MAX: not needed). It also retries a
 * thread that could not be created. */
int64_t pool_tick(struct pool *pool, int64_t now_ns);

/* The parts of pool_submit(), for an owner with a rejection policy of its own. */

enum pool_offer_flags {
    POOL_FORCE = 1,  /* queue it even past capacity; implied by `stored` and `urgent` */
    POOL_PERMIT = 2, /* it may start although the gate is closed, if nothing is queued */
};

/* The admission rule alone. A forced task keeps its place in the order: a thread that starts
 * because of it takes the head of the queue. */
enum pool_admission pool_offer(struct pool *pool, struct pool_task *task, unsigned flags);
/* Whether the queue has capacity for a task of this size, now or after evicting all it may. */
bool pool_can_queue(struct pool *pool, size_t bytes, bool evicting);
/* Removes the task that has waited longest among those neither stored nor urgent, or NULL. */
struct pool_task *pool_evict_oldest(struct pool *pool);
/* Removes all such tasks that were ready by this time, oldest first and linked by `next`. */
struct pool_task *pool_evict_ready_by(struct pool *pool, int64_t ready_ns);
bool pool_is_queued(struct pool *pool, const struct pool_task *task);
/* Removes a queued task. Returns false if it is not queued, as when a thread has just taken it. */
bool pool_remove(struct pool *pool, struct pool_task *task);
/* The queued task that would run first, and the stored one that would run last, or NULL. A
 * thread may take either at any moment unless the gate is closed. */
struct pool_task *pool_first(struct pool *pool);
struct pool_task *pool_last_stored(struct pool *pool);

/* Tasks that the owner keeps outside the queue. `reserved` ones take up its capacity, but never
 * cause growth. `eligible` ones could run now: the pool grows while they and the queued tasks
 * together are more than `queue`, each new thread taking the head of the queue. */
struct pool_outside {
    uint64_t reserved;
    uint64_t reserved_bytes;
    uint64_t eligible;
};

void pool_set_outside(struct pool *pool, struct pool_outside outside);

/* While the gate is closed, tasks start only by POOL_PERMIT, pool_start_next() and
 * pool_start_now(). Queued tasks hold no thread, cause no growth and do not keep surplus threads
 * alive, and an offer to a full queue is rejected. Opening it starts what can start. */
void pool_set_gate(struct pool *pool, bool closed);
/* Starts the head of the queue on an idle thread, or on a new one if the admission rule or
 * grow_after allows that. Returns the task, or NULL. Behind a closed gate, pool_tick() starts
 * nothing, and returns the future time, if any, from which grow_after will allow growth. */
struct pool_task *pool_start_next(struct pool *pool, int64_t now_ns);
/* Starts a queued task (NULL: the head) out of turn, growing up to max if it must. Both
 * return a task that may already have ended. */
struct pool_task *pool_start_now(struct pool *pool, struct pool_task *task);

/* Both shutdowns refuse new tasks, wake blocked submitters and return at once. pool_drain() lets
 * the queue run, as far as the gate allows. pool_stop() hands it back, in order and linked by
 * `next`. The pool terminates once its queue is empty and its threads have left. */
void pool_drain(struct pool *pool);
struct pool_task *pool_stop(struct pool *pool);
/* After a shutdown: whether every thread left before the deadline. */
bool pool_await_termination(struct pool *pool, int64_t deadline_ns);
/* Drains with the gate open, waits for every thread and frees the pool. Takes NULL. Not for a
 * pool thread or a hook. */
void pool_destroy(struct pool *pool);
