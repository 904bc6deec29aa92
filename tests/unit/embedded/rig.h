/* A pool, the stand-in daemon, and tasks that record what happens to them. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "client/embedded/internal.h"
#include "tests/unit/client/peer.h"
#include "tests/unit/common/testing.h"

/* A test that hangs is ended by the peer's alarm. */
#define EVENTUALLY(condition)                                                                      \
    while (!(condition))                                                                           \
    usleep(200)

#define assert_code(call, code) assert_string_equal(executor_code_name(call), #code)

struct probe {
    int (*body)(struct probe *probe); /* what it does once its gate, if any, is open */
    struct executor_job job;          /* only the options need setting */
    executor_future *future;
    struct probe *other;
    bool gated;
    sem_t gate;

    atomic_int runs, dones, releases;
    atomic_int place; /* among the tasks that started, from 1 */
    atomic_int thread;
    _Atomic enum executor_code outcome;
    _Atomic int64_t answer; /* for the body's own use */
};

struct rig {
    struct peer *peer;
    executor_pool *pool;
    struct probe probes[16];
    size_t probe_count;
    atomic_int started, thread_starts, thread_stops;
    atomic_int rejections[EXECUTOR_PROTOCOL + 1];
    _Atomic(void *) last_rejected;
};

extern struct rig rig;

int rig_set_up(void **state);
/* Opens every gate, closes the pool, and checks that each accepted task ended once. */
int rig_tear_down(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

/* With the peer's socket, and hooks that count. */
struct executor_pool_options rig_options(void);
/* Opens rig.pool on these settings, with no daemon. */
void open_alone(const char *settings);
void close_pool(void);
struct executor_pool_status status_now(void);
const struct figures *figures_now(void);

struct probe *new_probe(int (*body)(struct probe *probe));
struct probe *new_gated(int (*body)(struct probe *probe));
enum executor_code offer(struct probe *probe);
/* These must be accepted. */
struct probe *submit(struct probe *probe);
struct probe *start(struct probe *probe); /* and waits until it runs */
void open_gate(struct probe *probe);
/* Waits for the end, and checks that the callbacks came first. */
enum executor_code outcome_of(struct probe *probe);

int until_told_to_stop(struct probe *probe);
