/* The tail of the queue, as a ring of notes that submitters and busy threads use without the pool's
 * lock. A task there is one cache line next to the last, which is all that moves between
 * processors.
 *
 * It is open only while the admission rule is sure to queue the next `room` plain tasks behind all
 * others. A thread that takes the head of the queue keeps that true. Everything else goes through
 * pool_lock(), which closes the inbox and moves its tasks to the queue, so no caller can tell. */
#pragma once

#include "pool/mutex.h"
#include "pool/prefetch.h"
#include "pool/rules.h"

#include <stdalign.h>
#include <stdatomic.h>

/* Two lines, since processors fetch them in pairs. */
#define POOL_CACHE_SPAN (2 * CACHE_LINE)

/* Atomic, since a thread that loses the race for a note may read it while it is overwritten. */
struct pool_slot {
    _Atomic uintptr_t words[POOL_NOTE_WORDS];
};

struct pool_ring {
    struct pool_ring *outgrown; /* kept, since a window may still point to it */
    uint64_t mask;
    alignas(POOL_CACHE_SPAN) struct pool_slot slots[];
};

/* Positions only ever go up. The tasks are those from `head` to before `tail`. */
struct pool_inbox {
    alignas(POOL_CACHE_SPAN) struct pool_mutex lock; /* for submitters; taken after the pool's */
    atomic_bool open;                                /* changed under both locks, as is `ring` */
    struct pool_ring *ring;
    struct pool_usage room; /* how many tasks it may hold, and how many more bytes it may take */
    uint64_t reserved;      /* how many notes the owner has records for */
    uint64_t end;           /* before this position, both are sure to suffice */
    _Atomic uint64_t tail;

    alignas(POOL_CACHE_SPAN) _Atomic uint64_t head;
};

/* One thread's leave to take the tasks before `end`. Closing the inbox moves `head` past it. */
struct pool_window {
    struct pool_ring *ring;
    uint64_t end;
};

/* Whether its place is at the end of a queue that has no priorities. */
static inline bool pool_task_is_plain(const struct pool_task *task)
{
    return task->ages_in_turn && task->ready_ns != 0 && task->rank.sequence == 0 &&
           task->rank.priority == 0 && !task->stored && !task->urgent;
}

static inline struct pool_slot *pool_ring_at(struct pool_ring *ring, uint64_t position)
{
    return &ring->slots[position & ring->mask];
}

static inline void pool_slot_read(struct pool_slot *slot, union pool_note *note)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < POOL_NOTE_WORDS; i++)
        note->words[i] = atomic_load_explicit(&slot->words[i], memory_order_relaxed);
}

/* Takes the head of the inbox, unless that is past the window. Needs no lock. */
static inline bool pool_inbox_take(struct pool_inbox *inbox, struct pool_window window,
                                   enum pool_rivals rivals, union pool_note *note)
{
    uint64_t head;
    while ((head = atomic_load_explicit(&inbox->head, memory_order_relaxed)) < window.end) {
        pool_slot_read(pool_ring_at(window.ring, head), note);
        __builtin_prefetch(pool_ring_at(window.ring, MIN(head + PREFETCH_AHEAD, window.end - 1)));
        if (atomic_compare_exchange_strong(&inbox->head, &head, head + 1))
            return true;
        pool_give_way(rivals);
    }
    return false;
}

void pool_inbox_free(struct pool_inbox *inbox);

/* These need the pool's lock. */

/* After the admission rule has queued a plain task: opens the inbox if it may be open. */
void pool_inbox_offer_room(struct pool *pool);
/* Needs the inbox open, and the rest of the queue empty. */
struct pool_window pool_inbox_window(struct pool_inbox *inbox);
void pool_inbox_close(struct pool *pool);
