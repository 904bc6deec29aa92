#include "pool/internal.h"

#include <stdlib.h>

#define FEWEST_SLOTS 64
#define MOST_SLOTS (1 << 17)
/* Records beyond those needed, so that a submitter seldom has to read `head`. */
#define MOST_SLACK 1024

/* Moves `end` on, and returns whether another note fits. */
static __attribute__((noinline)) bool extend(struct pool *pool, uint64_t tail)
{
    struct pool_inbox *inbox = &pool->inbox;
    uint64_t head = inbox->head, held = tail - head;
    if (held >= inbox->room.tasks)
        return false;
    if (inbox->reserved <= MIN(held + MIN(held, MOST_SLACK), inbox->room.tasks - 1))
        inbox->reserved = pool->hooks.notes.reserve(pool->hooks.context, inbox->reserved + 1);
    inbox->end = head + MIN(inbox->reserved, inbox->room.tasks);
    return tail < inbox->end;
}

static void write_note(struct pool_ring *ring, uint64_t position, const union pool_note *note)
{
    struct pool_slot *slot = pool_ring_at(ring, position);
    prefetch_to_write(pool_ring_at(ring, position + PREFETCH_AHEAD));
#pragma GCC unroll 8
    for (size_t i = 0; i < POOL_NOTE_WORDS; i++)
        atomic_store_explicit(&slot->words[i], note->words[i], memory_order_relaxed);
}

bool pool_append(struct pool *pool, const union pool_note *note)
{
    struct pool_inbox *inbox = &pool->inbox;
    if (!inbox->open)
        return false;
    pool_acquire_in_turn(&inbox->lock, POOL_PEERS);
    uint64_t tail = atomic_load_explicit(&inbox->tail, memory_order_relaxed);
    bool fits = note->bytes <= inbox->room.bytes && (tail < inbox->end || extend(pool, tail));
    if (fits) {
        inbox->room.bytes -= note->bytes;
        write_note(inbox->ring, tail, note);
        atomic_store_explicit(&inbox->tail, tail + 1, memory_order_release);
    }
    pool_release(&inbox->lock);
    return fits;
}

struct pool_window pool_inbox_window(struct pool_inbox *inbox)
{
    struct pool_window window = {inbox->ring, inbox->tail};
    uint64_t head = inbox->head;
    for (uint64_t position = head; position < MIN(head + PREFETCH_AHEAD, window.end); position++)
        __builtin_prefetch(pool_ring_at(window.ring, position));
    return window;
}

/* The ring, replaced first if it is too small for the queue; or NULL. */
static struct pool_ring *ring_for(struct pool_ring *ring, uint64_t queue)
{
    uint64_t slots = ring ? ring->mask + 1 : FEWEST_SLOTS;
    while (slots < MIN(queue, MOST_SLOTS))
        slots *= 2;
    if (ring && slots == ring->mask + 1)
        return ring;
    struct pool_ring *larger =
        aligned_alloc(alignof(struct pool_ring), sizeof *ring + slots * sizeof *ring->slots);
    if (larger)
        *larger = (struct pool_ring){.outgrown = ring, .mask = slots - 1};
    return larger;
}

static bool plain_tasks_run_last(const struct pool *pool)
{
    const struct pool_task *first = pool->queue.line.tasks;
    return pool->state.settings.order != POOL_LIFO && pool->queue.sorted == 0 && first &&
           first->prev->rank.priority >= 0;
}

void pool_inbox_offer_room(struct pool *pool)
{
    if (!pool->hooks.notes.run || pool->gate_closed || pool->waiting || !plain_tasks_run_last(pool))
        return;
    struct pool_inbox *inbox = &pool->inbox;
    struct pool_usage room = pool_certain_room(&pool->state);
    struct pool_ring *ring = room.tasks ? ring_for(inbox->ring, pool->state.settings.queue) : NULL;
    if (!ring)
        return;
    pool_acquire(&inbox->lock);
    inbox->ring = ring;
    inbox->room = (struct pool_usage){MIN(room.tasks, ring->mask + 1), room.bytes};
    pool->inbox_open = true;
    atomic_store_explicit(&inbox->open, true, memory_order_relaxed);
    pool_release(&inbox->lock);
}

static struct pool_task *move_to_queue(struct pool *pool, struct pool_slot *slot)
{
    union pool_note note;
    pool_slot_read(slot, &note);
    struct pool_task *task = note.task ?: pool->hooks.notes.record(pool->hooks.context, &note);
    task->rank = (struct pool_rank){.sequence = ++pool->last_sequence};
    task->bytes = note.bytes;
    task->ready_ns = note.ready_ns;
    task->stored = task->urgent = false;
    task->ages_in_turn = true;
    pool_enqueue(pool, task);
    return task;
}

/* A list alone would let a thread fetch only one task at a time from this one's cache. */
static void move_all_to_queue(struct pool *pool, uint64_t head, uint64_t tail)
{
    struct pool_task *trailing = NULL;
    for (uint64_t position = head; position < tail; position++) {
        struct pool_task *task = move_to_queue(pool, pool_ring_at(pool->inbox.ring, position));
        trailing = trailing ?: task;
        if (position - head >= PREFETCH_AHEAD / 2) {
            trailing->ahead = task;
            trailing = trailing->next;
        }
    }
}

void pool_inbox_close(struct pool *pool)
{
    struct pool_inbox *inbox = &pool->inbox;
    pool_acquire(&inbox->lock);
    uint64_t tail = inbox->tail, head = atomic_exchange(&inbox->head, tail);
    bool has_reserve = inbox->reserved > 0;
    inbox->room.tasks = inbox->reserved = 0;
    inbox->end = tail;
    pool->inbox_open = false;
    atomic_store_explicit(&inbox->open, false, memory_order_relaxed);
    pool_release(&inbox->lock);

    pool->last_sequence += head - pool->inbox_closed_at;
    pool->inbox_closed_at = tail;
    move_all_to_queue(pool, head, tail);
    if (has_reserve)
        pool->hooks.notes.reserve(pool->hooks.context, 0);
}

void pool_inbox_free(struct pool_inbox *inbox)
{
    for (struct pool_ring *ring; (ring = inbox->ring); free(ring))
        inbox->ring = ring->outgrown;
}

void pool_trim(struct pool *pool)
{
    pool_acquire(&pool->lock);
    if (pool->state.active == 0 && !pool->inbox_open)
        pool_inbox_free(&pool->inbox);
    pool_release(&pool->lock);
}
