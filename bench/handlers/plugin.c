#include "bench/base/measure.h"
#include "client/executor_plugin.h"

static _Atomic int64_t *tally;

__attribute__((constructor)) static void load(void)
{
    tally = open_tally();
}

static enum executor_outcome run(UNUSED void *state, UNUSED struct executor_plugin_task *task)
{
    ++*tally;
    return EXECUTOR_PLUGIN_OK;
}

const struct executor_plugin executor_plugin = {.abi = EXECUTOR_PLUGIN_ABI, .run = run};
