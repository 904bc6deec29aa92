/* One real pool whose tasks, numbered from 1, each hold their thread until finish(). */
#pragma once

#include "common/clock.h"
#include "common/macros.h"
#include "pool/pool.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>

#include <cmocka.h>

#define JOBS 64
#define PATIENCE_NS (30 * SECOND)

enum job_stage {
    JOB_ABSENT,
    JOB_RUNNING,
    JOB_RAN,
    JOB_DONE,
};

struct job {
    struct pool_task task;
    sem_t release;
    _Atomic enum job_stage stage;
    pthread_t thread;
    int refreshes_seen; /* by its thread, before it ran */
};

struct rig {
    struct pool *pool;
    struct pool_settings settings;
    struct job jobs[JOBS];
    struct pool_task *evicted; /* by the latest submit() */
    uint64_t reserved;         /* records for notes */
    uint64_t missing_records;  /* how many fewer than JOBS can be reserved */
    atomic_int starts, refreshes, stops, terminations;
    atomic_int stops_at_termination;
};

extern struct rig rig;

/* Opens the pool. Settings that are not named are those of a plain ThreadPoolExecutor. */
#define OPEN(...)                                                                                  \
    do {                                                                                           \
        rig.settings = plain_settings();                                                           \
        struct pool_settings *set = &rig.settings;                                                 \
        __VA_ARGS__;                                                                               \
        rig_open("rig");                                                                           \
    } while (0)

#define CONFIGURE(...)                                                                             \
    do {                                                                                           \
        struct pool_settings *set = &rig.settings;                                                 \
        __VA_ARGS__;                                                                               \
        pool_configure(rig.pool, set);                                                             \
    } while (0)

#define EVENTUALLY(condition)                                                                      \
    do {                                                                                           \
        int64_t give_up_ns = clock_now_ns() + PATIENCE_NS;                                         \
        while (!(condition))                                                                       \
            if (!pause_before(give_up_ns))                                                         \
                fail_msg("never true: %s", #condition);                                            \
    } while (0)

/* Waits until the pool reads like "threads=2 running=1,2 queued=-", with ids in rising order. */
#define EXPECT(state) assert_string_equal(settle(state), state)

#define RIG_TEST(test) cmocka_unit_test_teardown(test, rig_close)

/* One thread, a queue of 10, and timeouts that no test outlasts. */
struct pool_settings plain_settings(void);
void rig_open(const char *name);
int rig_close(void **state);

struct pool_task *task(int id);
/* 0 for NULL. */
int id_of(const struct pool_task *task);
/* The ids in a list linked by `next`, like "3,1", or "-". */
const char *ids_of(const struct pool_task *list);
struct pool_task *stored(int id);
struct pool_task *urgent(int id);
struct pool_task *sized(int id, size_t bytes);
struct pool_task *ranked(int id, int32_t priority, uint64_t sequence);
struct pool_task *ready_at(int id, int64_t ready_ns);

/* By the short cut if it can. */
enum pool_admission submit(struct pool_task *task);
/* Without a record, with one byte, and ready at the time `id`. */
bool append_note(int id);
enum pool_admission offer(struct pool_task *task, unsigned flags);
/* Submits first..last, and checks that each is accepted. */
void fill(int first, int last);
/* Lets a task end, and waits for its `done` hook. */
void finish(int id);
int running_count(void);
/* The lowest, or 0. */
int running_id(void);
/* Finishes task after task on a pool with one thread, and returns the order that they ran in. */
const char *run_order(void);

const char *settle(const char *wanted);
bool pause_before(int64_t deadline_ns);

/* A submit on a thread of its own. */
struct blocked_submit {
    struct pool_task *task;
    enum pool_admission admission;
    pthread_t thread;
};

/* Returns once it is blocked. */
void submit_blocked(struct blocked_submit *call, struct pool_task *task);
enum pool_admission answer_to(struct blocked_submit *call);

/* While refused, pthread_create() really fails: the default stack exceeds the address space. */
void refuse_threads(bool refused);

/* $EXECUTORD_SEED, or else a fixed one. Prints it. */
unsigned test_seed(void);
