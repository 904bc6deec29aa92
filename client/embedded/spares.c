/* Task records for reuse. One thread allocates them and another frees them, which is malloc()'s
 * slowest case. So each thread keeps a few, and they change hands in batches through a
 * pool's shelf. */
#include "client/embedded/internal.h"

#include <stdlib.h>
#include <utlist.h>

#define BATCH 128
#define TRIM_EVERY_NS SECOND

struct batch {
    struct batch *next;
    size_t count;
    struct task *tasks[BATCH];
};

static _Thread_local struct batch *own;
static pthread_key_t exit_key;
static bool have_exit_key;

static void free_batch(struct batch *batch)
{
    for (size_t i = 0; batch && i < batch->count; i++)
        free(batch->tasks[i]);
    free(batch);
}

static void free_own(void *unused UNUSED)
{
    free_batch(own);
    own = NULL;
}

static void create_exit_key(void)
{
    have_exit_key = pthread_key_create(&exit_key, free_own) == 0;
}

static bool may_keep_batch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    return have_exit_key && pthread_setspecific(exit_key, &own) == 0;
}

static void note_unused(struct spares *spares)
{
    spares->unused = MIN(spares->unused, spares->count - spares->reserved);
}

static struct batch *take_from_shelf(struct spares *spares, bool reserved)
{
    pthread_mutex_lock(&spares->lock);
    spares->reserved -= reserved;
    struct batch *batch = spares->count > spares->reserved ? spares->shelf : NULL;
    if (batch) {
        spares->shelf = batch->next;
        spares->count--;
        note_unused(spares);
    }
    pthread_mutex_unlock(&spares->lock);
    for (size_t i = 1; batch && i <= PREFETCH_AHEAD; i++)
        task_prefetch(batch->tasks[BATCH - i]);
    return batch;
}

static void put_on_shelf(struct spares *spares, struct batch *batch)
{
    pthread_mutex_lock(&spares->lock);
    LL_PREPEND(spares->shelf, batch);
    spares->count++;
    pthread_mutex_unlock(&spares->lock);
}

static struct task *take_from_batch(struct batch *batch)
{
    if (batch->count > PREFETCH_AHEAD)
        task_prefetch(batch->tasks[batch->count - 1 - PREFETCH_AHEAD]);
    return batch->tasks[--batch->count];
}

struct task *task_allocate(executor_pool *pool)
{
    if ((!own || own->count == 0) && may_keep_batch()) {
        free(own);
        own = take_from_shelf(&pool->spares, false);
    }
    return own ? take_from_batch(own) : calloc(1, sizeof(struct task));
}

void task_free(executor_pool *pool, struct task *task)
{
    if (own && own->count == BATCH) {
        put_on_shelf(&pool->spares, own);
        own = NULL;
    }
    if (!own && may_keep_batch())
        own = calloc(1, sizeof *own);
    if (own)
        own->tasks[own->count++] = task;
    else
        free(task);
}

static bool stock_shelf(struct spares *spares)
{
    struct batch *batch = calloc(1, sizeof *batch);
    while (batch && batch->count < BATCH &&
           (batch->tasks[batch->count] = calloc(1, sizeof(struct task))))
        batch->count++;
    bool full = batch && batch->count == BATCH;
    if (full)
        put_on_shelf(spares, batch);
    else
        free_batch(batch);
    return full;
}

uint64_t spares_reserve(struct spares *spares, uint64_t records)
{
    size_t wanted = howmany(records, BATCH), reserved;
    do {
        pthread_mutex_lock(&spares->lock);
        reserved = spares->reserved = MIN(wanted, spares->count);
        note_unused(spares);
        pthread_mutex_unlock(&spares->lock);
    } while (reserved < wanted && stock_shelf(spares));
    return reserved * BATCH;
}

struct task *spares_draw(struct spares *spares)
{
    if (!spares->drawn || spares->drawn->count == 0) {
        free(spares->drawn);
        spares->drawn = take_from_shelf(spares, true);
    }
    return take_from_batch(spares->drawn);
}

void spares_trim(executor_pool *pool, int64_t now_ns)
{
    struct spares *spares = &pool->spares;
    if (now_ns < spares->next_trim_ns)
        return;
    spares->next_trim_ns = now_ns + TRIM_EVERY_NS;
    pthread_mutex_lock(&spares->lock);
    size_t surplus = spares->unused;
    spares->unused = spares->count - spares->reserved;
    bool all_unused = surplus == spares->count;
    pthread_mutex_unlock(&spares->lock);
    while (surplus--)
        free_batch(take_from_shelf(spares, false));
    if (all_unused)
        pool_trim(pool->inner);
}

void spares_free(struct spares *spares)
{
    free_batch(spares->drawn);
    while (spares->shelf)
        free_batch(take_from_shelf(spares, false));
}
