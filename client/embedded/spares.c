/* Task records for reuse. One thread allocates them and another frees them, which is malloc()'s
 * slowest case. So each thread keeps a few, and they change hands in batches through a
 * pool's shelf. */
#include "client/embedded/internal.h"

#include <stdlib.h>
#include <utlist.h>

#define BATCH 128
/* How many records ahead of their use they are fetched from the cache of the thread that freed
 * them. */
#define LOOKAHEAD 8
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

static struct batch *take_from_shelf(struct spares *spares)
{
    pthread_mutex_lock(&spares->lock);
    struct batch *batch = spares->shelf;
    if (batch) {
        spares->shelf = batch->next;
        spares->count--;
        spares->unused = MIN(spares->unused, spares->count);
    }
    pthread_mutex_unlock(&spares->lock);
    return batch;
}

static void put_on_shelf(struct spares *spares, struct batch *batch)
{
    pthread_mutex_lock(&spares->lock);
    LL_PREPEND(spares->shelf, batch);
    spares->count++;
    pthread_mutex_unlock(&spares->lock);
}

struct task *task_allocate(executor_pool *pool)
{
    if ((!own || own->count == 0) && may_keep_batch()) {
        free(own);
        own = take_from_shelf(&pool->spares);
        for (size_t i = 1; own && i <= LOOKAHEAD; i++)
            task_prefetch(own->tasks[BATCH - i]);
    }
    struct batch *batch = own;
    if (!batch)
        return calloc(1, sizeof(struct task));
    if (batch->count > LOOKAHEAD)
        task_prefetch(batch->tasks[batch->count - 1 - LOOKAHEAD]);
    return batch->tasks[--batch->count];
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

void spares_trim(struct spares *spares, int64_t now_ns)
{
    if (now_ns < spares->next_trim_ns)
        return;
    spares->next_trim_ns = now_ns + TRIM_EVERY_NS;
    pthread_mutex_lock(&spares->lock);
    size_t surplus = spares->unused;
    spares->unused = spares->count;
    pthread_mutex_unlock(&spares->lock);
    while (surplus--)
        free_batch(take_from_shelf(spares));
}

void spares_free(struct spares *spares)
{
    while (spares->shelf)
        free_batch(take_from_shelf(spares));
}
