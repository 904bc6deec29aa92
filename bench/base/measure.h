/* What the benchmark's programs share. Each prints its figures as one line of JSON, and exits with
 * a message at the first thing that goes wrong. */
#pragma once

#include <err.h>
#include <stdatomic.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/clock.h"

int64_t parse_count(const char *text);
int64_t parse_seconds_ns(const char *text);
void sleep_ns(int64_t duration_ns);

/* Capital letters, which the example handlers return as they are. Never freed. */
struct slice make_payload(size_t size);

/* Runs `body` on that many threads, and waits for them. */
void run_threads(int threads, void *(*body)(void *), void *argument);

/* Calls `step` over and over on each of the threads, and prints how often it ran. */
void measure_steps(int threads, int64_t duration_ns, void (*step)(void));

void print_rate(int64_t count, int64_t elapsed_ns);

/* The number of tasks that have run, in the file $BENCH_TALLY that all consumers share. It checks
 * the servers' own counts, and lets producers hold a backlog steady. */
_Atomic int64_t *open_tally(void);
