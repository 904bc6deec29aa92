/* Many threads at once. Helper threads only record; the main thread asserts. */
#include "tests/unit/pool/rig.h"

#include <sched.h>
#include <stdlib.h>

#define ROUNDS 12
#define CALLERS 4
#define TASKS_EACH 1500

struct counted {
    struct pool_task task;
    bool accepted;
    atomic_int runs, dones, returns;
};

struct caller {
    struct pool *pool;
    pthread_t thread;
    unsigned seed;
    atomic_int progress;
    sem_t answered;
    struct counted tasks[TASKS_EACH];
};

static struct counted *counted(struct pool_task *task)
{
    return CONTAINER_OF(task, struct counted, task);
}

static void count_run(UNUSED void *context, UNUSED void *thread, struct pool_task *task)
{
    counted(task)->runs++;
    if (task->bytes % 16 == 0)
        sched_yield();
}

static void count_done(UNUSED void *context, struct pool_task *task)
{
    counted(task)->dones++;
}

static void count_returned(struct pool_task *list)
{
    for (; list; list = list->next)
        counted(list)->returns++;
}

static void start_callers(struct caller *callers, struct pool *pool, unsigned *seed,
                          void *(*work)(void *))
{
    assert_non_null(callers);
    for (int i = 0; i < CALLERS; i++) {
        callers[i].pool = pool;
        callers[i].seed = rand_r(seed);
        sem_init(&callers[i].answered, 0, 0);
        assert_int_equal(pthread_create(&callers[i].thread, NULL, work, &callers[i]), 0);
    }
}

static void join_callers(struct caller *callers)
{
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i].thread, NULL);
}

static struct pool_settings random_settings(unsigned *seed)
{
    const int64_t grow_afters[] = {0, 50 * MICROSECOND, POOL_GROW_ON_FULL_QUEUE};
    struct pool_settings settings = plain_settings();
    settings.max = 1 + rand_r(seed) % 6;
    settings.core = rand_r(seed) % (settings.max + 1);
    settings.keep_alive_ns = rand_r(seed) % 2 ? HOUR : 20 * MICROSECOND;
    settings.core_timeout = rand_r(seed) % 2;
    settings.prestart = rand_r(seed) % 2;
    settings.queue = rand_r(seed) % 8;
    settings.queue_bytes = 100 + rand_r(seed) % 300;
    settings.order = rand_r(seed) % 3;
    settings.grow_after_ns = grow_afters[rand_r(seed) % COUNT_OF(grow_afters)];
    settings.reject = rand_r(seed) % 5;
    settings.block_timeout_ns = 200 * MICROSECOND;
    return settings;
}

static void steer(struct pool *pool, unsigned *seed)
{
    struct pool_settings settings = random_settings(seed);
    pool_configure(pool, &settings);
    pool_set_gate(pool, rand_r(seed) % 4 == 0);
    struct pool_outside outside = {.reserved = rand_r(seed) % 2};
    outside.eligible = rand_r(seed) % 4;
    pool_set_outside(pool, outside);
    if (rand_r(seed) % 4 == 0)
        pool_refresh(pool);
}

static void meddle(struct caller *caller, struct counted *earlier)
{
    struct pool_task *evicted;
    switch (rand_r(&caller->seed) % 24) {
    case 0:
        earlier->returns += pool_remove(caller->pool, &earlier->task);
        break;
    case 1:
        if ((evicted = pool_evict_oldest(caller->pool)))
            counted(evicted)->returns++;
        break;
    case 2:
        pool_start_now(caller->pool, &earlier->task);
        break;
    case 3:
        pool_start_next(caller->pool, clock_now_ns());
        break;
    case 4:
        pool_tick(caller->pool, clock_now_ns());
        break;
    case 5:
        steer(caller->pool, &caller->seed);
        break;
    default:
        break;
    }
}

static enum pool_admission submit_at_random(struct caller *caller, struct pool_task *task)
{
    unsigned *seed = &caller->seed;
    task->rank.priority = rand_r(seed) % 4 ? 0 : rand_r(seed) % 3 - 1;
    task->ages_in_turn = rand_r(seed) % 8;
    task->ready_ns = rand_r(seed) % 8 ? clock_now_ns() : 0;
    task->bytes = rand_r(seed) % 128;
    task->stored = rand_r(seed) % 16 == 0;
    task->urgent = rand_r(seed) % 32 == 0;
    if (rand_r(seed) % 4 == 0)
        return pool_offer(caller->pool, task, rand_r(seed) % 4);
    struct pool_task *evicted;
    enum pool_admission admission = pool_submit(caller->pool, task, true, &evicted);
    count_returned(evicted);
    return admission;
}

static void *submit_and_meddle(void *argument)
{
    struct caller *caller = argument;
    for (int i = 0; i < TASKS_EACH; i++, caller->progress++) {
        caller->tasks[i].accepted = submit_at_random(caller, &caller->tasks[i].task) <= POOL_QUEUED;
        meddle(caller, &caller->tasks[i - i % 3]);
    }
    return NULL;
}

/* Returns how many ran. */
static int check_counts(const struct caller *callers)
{
    int ran = 0;
    for (int i = 0; i < CALLERS * TASKS_EACH; i++) {
        const struct counted *task = &callers[i / TASKS_EACH].tasks[i % TASKS_EACH];
        assert_int_equal(task->runs + task->returns, task->accepted);
        assert_int_equal(task->dones, task->runs);
        ran += task->runs;
    }
    return ran;
}

/* The shutdown, if any, comes while the callers are still at work. */
static int run_round(int round, unsigned *seed)
{
    const struct pool_hooks hooks = {.run = count_run, .done = count_done};
    struct pool_settings settings = random_settings(seed);
    struct pool *pool;
    assert_int_equal(pool_create("stress", &settings, &hooks, &pool), 0);
    struct caller *callers = calloc(CALLERS, sizeof *callers);
    start_callers(callers, pool, seed, submit_and_meddle);
    EVENTUALLY(callers[0].progress > TASKS_EACH / 2);
    if (round % 3 == 1)
        pool_drain(pool);
    if (round % 3 == 2)
        count_returned(pool_stop(pool));
    join_callers(callers);
    if (round % 3 == 0) {
        /* Nothing but the pool's own wake-ups may be needed to empty it. */
        pool_set_gate(pool, false);
        EVENTUALLY(pool_figures(pool).active + pool_figures(pool).queued == 0);
    }
    pool_destroy(pool);
    int ran = check_counts(callers);
    free(callers);
    return ran;
}

static void every_accepted_task_runs_or_is_handed_back_exactly_once(UNUSED void **state)
{
    unsigned seed = test_seed();
    for (int round = 0; round < ROUNDS; round++)
        assert_true(run_round(round, &seed) > 0);
}

static void answer_caller(void *context, struct pool_task *task)
{
    struct caller *callers = context;
    sem_post(&callers[((char *)task - (char *)callers) / sizeof *callers].answered);
}

static void *call_and_wait(void *argument)
{
    struct caller *caller = argument;
    for (int i = 0; i < TASKS_EACH; i++, caller->progress++) {
        if (pool_offer(caller->pool, &caller->tasks[i].task, 0) != POOL_STARTED)
            break;
        sem_wait(&caller->answered);
    }
    return NULL;
}

static void callers_that_wait_are_never_refused_by_as_many_threads(UNUSED void **state)
{
    static struct caller callers[CALLERS];
    const struct pool_hooks hooks = {.context = callers, .run = count_run, .done = answer_caller};
    struct pool_settings settings = plain_settings();
    settings.max = CALLERS;
    settings.queue = 0;
    struct pool *pool;
    assert_int_equal(pool_create("callers", &settings, &hooks, &pool), 0);
    unsigned seed = 0;
    start_callers(callers, pool, &seed, call_and_wait);
    join_callers(callers);
    pool_destroy(pool);
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(callers[i].progress, TASKS_EACH);
}

static void meet(void *barrier, UNUSED void *thread, UNUSED struct pool_task *task)
{
    pthread_barrier_wait(barrier);
}

/* A lost wake-up would leave one task behind the others, which all wait for it. */
static void no_started_task_waits_behind_one_that_blocks(UNUSED void **state)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, CALLERS);
    const struct pool_hooks hooks = {.context = &barrier, .run = meet};
    struct pool_settings settings = plain_settings();
    settings.core = settings.max = CALLERS;
    struct pool *pool;
    assert_int_equal(pool_create("barrier", &settings, &hooks, &pool), 0);
    for (int round = 0; round < 300; round++) {
        struct pool_task tasks[CALLERS] = {0};
        for (int i = 0; i < CALLERS; i++)
            assert_int_equal(pool_offer(pool, &tasks[i], 0), POOL_STARTED);
        EVENTUALLY(pool_figures(pool).active == 0);
    }
    pool_destroy(pool);
    pthread_barrier_destroy(&barrier);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_accepted_task_runs_or_is_handed_back_exactly_once),
        cmocka_unit_test(callers_that_wait_are_never_refused_by_as_many_threads),
        cmocka_unit_test(no_started_task_waits_behind_one_that_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
