/* Files of NAME=value lines. Nothing in them is expanded. */
#pragma once

#include "daemon/config/names.h"

struct env_mistake {
    unsigned line;
    const char *text; /* what is wrong, and the fix; never part of the file */
    struct env_mistake *prev, *next;
};

struct env_file {
    int error;              /* from file_read() */
    struct name *variables; /* char * */
    struct env_mistake *mistakes;
};

struct env_file *env_file_read(const char *path);
void env_file_free(void *file);
