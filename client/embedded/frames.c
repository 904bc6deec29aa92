/* Which pools the calling thread is inside. */
#include "client/embedded/internal.h"

_Thread_local struct frame *current_frame;

bool frames_include(const executor_pool *pool)
{
    const struct frame *frame = current_frame;
    while (frame && frame->pool != pool)
        frame = frame->outer;
    return frame != NULL;
}

void visit_begin(executor_pool *pool, struct frame *frame)
{
    pool->visitors++;
    *frame = (struct frame){.pool = pool, .outer = current_frame};
    current_frame = frame;
}

void visit_end(struct frame *frame)
{
    executor_pool *pool = frame->pool;
    current_frame = frame->outer;
    pthread_mutex_lock(&pool->lock);
    if (--pool->visitors == 0)
        pthread_cond_broadcast(&pool->no_visitors);
    pthread_mutex_unlock(&pool->lock);
}
