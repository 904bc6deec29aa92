/* Runs a scenario again and again, failing its first allocation, then its second, and so on. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/executor.h"
#include "common/macros.h"

extern const char *socket_path;
/* Counts from 1, over all threads. Making a thread, a socket or an eventfd counts too. */
extern long failing_call;

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not %s when call %ld fails (last error: %s)\n", __FILE__,      \
                    __LINE__, #condition, failing_call, executor_last_error());                    \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Fails that call, and with `for_good` every later one. */
void famine_begin(long call, bool for_good);
/* Returns whether any call has failed since famine_begin(). */
bool famine_end(void);

/* A socket that cannot be made gives NO_DAEMON, but never as a lost connection. */
static inline bool is_shortage(enum executor_code code)
{
    return code == EXECUTOR_NO_MEMORY ||
           (code == EXECUTOR_NO_DAEMON && !strstr(executor_last_error(), "was lost"));
}

void open_without_fallback(void);
/* Each of these ends the famine at some point, and checks that things work again. */
void make_requests(void);
void use_embedded_pool(void);
void use_bare_pool(void);

/* How many tasks the daemon must have accepted, and how many more it may have. */
extern long certain_tasks, uncertain_tasks;
