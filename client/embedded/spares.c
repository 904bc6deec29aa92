/* Task records for reuse. One thread allocates them and another frees them, which is malloc()'s
 * slowest case. So each thread keeps a few, and they change hands in batches through a shelf. */
#include "client/embedded/internal.h"

#include <stdlib.h>

#define BATCH 64
#define SHELF_SLOTS 32

struct batch {
    size_t count;
    struct task *tasks[BATCH];
};

/* A slot holds a full batch or NULL. There is no lock, so a fork cannot leave one held. */
static _Atomic(struct batch *) shelf[SHELF_SLOTS];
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

static struct batch *take_from_shelf(void)
{
    struct batch *batch = NULL;
    for (size_t i = 0; i < SHELF_SLOTS && !batch; i++)
        if (shelf[i])
            batch = atomic_exchange(&shelf[i], NULL);
    return batch;
}

static void put_on_shelf(struct batch *batch)
{
    for (size_t i = 0; i < SHELF_SLOTS && batch; i++)
        if (!shelf[i])
            batch = atomic_exchange(&shelf[i], batch);
    free_batch(batch);
}

struct task *task_allocate(void)
{
    if ((!own || own->count == 0) && may_keep_batch()) {
        free(own);
        own = take_from_shelf();
    }
    return own ? own->tasks[--own->count] : calloc(1, sizeof(struct task));
}

void task_free(struct task *task)
{
    if (own && own->count == BATCH) {
        put_on_shelf(own);
        own = NULL;
    }
    if (!own && may_keep_batch())
        own = calloc(1, sizeof *own);
    if (own)
        own->tasks[own->count++] = task;
    else
        free(task);
}
