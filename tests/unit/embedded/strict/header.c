/* Must compile as strict C11, with nothing else included. */
#include "executor.h"

enum executor_code submit(executor_pool *pool, int (*run)(void *argument))
{
    struct executor_job job = {.run = run, .deadline_ms = EXECUTOR_FOREVER};
    return executor_pool_submit(pool, &job, NULL);
}
