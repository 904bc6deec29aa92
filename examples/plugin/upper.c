/* A plugin that upper-cases its payload. Build it from the top folder with
 * `cc -shared -fPIC -I. examples/plugin/upper.c -o upper.so`, and run it with `plugin: upper.so`.
 */
#include <ctype.h>

#include "client/executor_plugin.h"

static enum executor_outcome run(void *state, struct executor_plugin_task *task)
{
    (void)state;
    char piece[4096];
    for (size_t done = 0, size; done < task->payload_size; done += size) {
        if (task->cancelled(task))
            return EXECUTOR_PLUGIN_RETRY;
        for (size = 0; size < sizeof piece && done + size < task->payload_size; size++)
            piece[size] = (char)toupper((unsigned char)task->payload[done + size]);
        task->write(task, piece, size);
    }
    return EXECUTOR_PLUGIN_OK;
}

const struct executor_plugin executor_plugin = {.abi = EXECUTOR_PLUGIN_ABI, .run = run};
