/* DIFF and APPLY, which read a text as if it were saved as the config file. */
#pragma once

#include "daemon/server/commands.h"

/* Takes over `label`, which stands for the file in errors. */
void preview_config(const struct services *services, struct request *request, char *label,
                    struct slice text, enum config_use use);
