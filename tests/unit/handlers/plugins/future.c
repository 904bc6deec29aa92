#include "client/executor_plugin.h"

const struct executor_plugin executor_plugin = {.abi = EXECUTOR_PLUGIN_ABI + 1};
