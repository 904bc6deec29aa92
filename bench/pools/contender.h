/* What main.c needs of a thread pool. Pools.java is the same benchmark for Java. */
#pragma once

#include "bench/base/measure.h"

/* The tasks that are submitted before waiting for them. Every queue has room for them all. */
#define ROUND 100000

void contender_open(int threads, const char *socket);
void contender_submit(void);
void contender_submit_and_wait(void);
void contender_close(void);

/* The whole of a task. */
void count_task(void);
