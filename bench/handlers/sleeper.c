/* A plugin whose tasks take 10 ms and no CPU. */
#include <unistd.h>

#include "client/executor_plugin.h"
#include "common/macros.h"

static enum executor_outcome run(UNUSED void *state, UNUSED struct executor_plugin_task *task)
{
    usleep(10000);
    return EXECUTOR_PLUGIN_OK;
}

const struct executor_plugin executor_plugin = {.abi = EXECUTOR_PLUGIN_ABI, .run = run};
