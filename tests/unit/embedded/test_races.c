/* Submits, cancels, expiry, resizing and shutdown at once: each accepted task still ends once. */
#include "tests/unit/embedded/rig.h"

#define SUBMITTERS 4
#define TASKS_EACH 1500

struct record {
    executor_future *future;
    bool accepted, cancelled;
    atomic_int runs, dones, releases, listens;
    enum executor_code outcome;
};

struct submitter {
    pthread_t thread;
    unsigned seed;
    struct record records[TASKS_EACH];
};

static struct submitter submitters[SUBMITTERS];
static atomic_int offered;

static int run(void *argument)
{
    ((struct record *)argument)->runs++;
    if ((uintptr_t)argument / sizeof(struct record) % 97 == 0)
        usleep(1500);
    return executor_should_stop();
}

static void done(void *argument, enum executor_code outcome)
{
    struct record *record = argument;
    record->dones++;
    record->outcome = outcome;
}

static void release(void *argument)
{
    ((struct record *)argument)->releases++;
}

static void listen_to(void *context, enum executor_code outcome)
{
    struct record *record = context;
    record->listens += outcome == record->outcome;
}

static void offer_record(struct record *record, unsigned *seed)
{
    struct executor_job job = {
        run, record, done, release, .priority = rand_r(seed) % 3, .deadline_ms = rand_r(seed) % 3};
    executor_future **future = rand_r(seed) % 4 ? &record->future : NULL;
    record->accepted = !(rand_r(seed) % 4 ? executor_pool_submit
                                          : executor_pool_try_submit)(rig.pool, &job, future);
    if (record->future)
        executor_future_on_done(record->future, listen_to, record);
    offered++;
}

static void cancel_record(struct record *record)
{
    record->cancelled |= record->future && executor_future_cancel(record->future) == EXECUTOR_OK;
}

static void *submit_and_meddle(void *argument)
{
    struct submitter *self = argument;
    for (int i = 0; i < TASKS_EACH; i++) {
        offer_record(&self->records[i], &self->seed);
        struct record *recent = &self->records[i - rand_r(&self->seed) % MIN(i + 1, 4)];
        if (rand_r(&self->seed) % 4 == 0)
            cancel_record(recent);
        else if (recent->future && rand_r(&self->seed) % 8 == 0)
            executor_future_wait(recent->future, 1);
    }
    return NULL;
}

static uint64_t check_records(void)
{
    uint64_t accepted = 0;
    for (size_t i = 0; i < (size_t)SUBMITTERS * TASKS_EACH; i++) {
        struct record *record = &submitters[i / TASKS_EACH].records[i % TASKS_EACH];
        accepted += record->accepted;
        assert_int_equal(record->dones, record->accepted);
        assert_int_equal(record->releases, record->accepted);
        assert_int_equal(record->listens, record->future != NULL);
        assert_in_range(record->runs, record->accepted && !record->outcome,
                        record->accepted && record->outcome != EXECUTOR_DISCARDED);
        if (record->cancelled)
            assert_code(record->outcome, CANCELLED);
        if (record->future)
            assert_int_equal(executor_future_wait(record->future, 0), record->outcome);
        executor_future_free(record->future);
    }
    return accepted;
}

static void reconfigure(void)
{
    struct settings settings = {.pool = {.core = lrand48() % 2,
                                         .max = 1 + lrand48() % 4,
                                         .queue = lrand48() % 8,
                                         .order = lrand48() % 3,
                                         .grow_after_ns = lrand48() % 2 * MILLISECOND,
                                         .reject = lrand48() % 5,
                                         .block_timeout_ns = 2 * MILLISECOND},
                                .timeout_ns = lrand48() % 2 ? NEVER : MILLISECOND,
                                .queue_timeout_ns = lrand48() % 2 ? NEVER : MILLISECOND};
    instance_configure(rig.pool, &settings);
}

static void start_threads(void *(*function)(void *))
{
    for (size_t i = 0; i < SUBMITTERS; i++)
        assert_int_equal(pthread_create(&submitters[i].thread, NULL, function, &submitters[i]), 0);
}

static void join_threads(void)
{
    for (size_t i = 0; i < SUBMITTERS; i++)
        pthread_join(submitters[i].thread, NULL);
}

static void reset_records(void)
{
    memset(submitters, 0, sizeof submitters);
    for (size_t i = 0; i < SUBMITTERS; i++)
        submitters[i].seed = (unsigned)lrand48();
    offered = 0;
}

static void every_accepted_task_ends_once(void **state UNUSED)
{
    for (int round = 0; round < 10; round++) {
        reset_records();
        open_alone("core=2 queue=4");
        start_threads(submit_and_meddle);
        for (; offered < SUBMITTERS * TASKS_EACH * 3 / 4; usleep(100))
            reconfigure();
        (round % 2 ? executor_pool_stop : executor_pool_drain)(rig.pool);
        join_threads();
        assert_code(executor_pool_await(rig.pool, EXECUTOR_FOREVER), OK);

        const struct figures *sum = figures_now();
        assert_int_equal(sum->submitted, check_records());
        assert_int_equal(sum->submitted, sum->succeeded + sum->failed + sum->cancelled +
                                             sum->discarded + sum->expired);
        assert_int_equal(sum->submitted + sum->rejected_capacity + sum->rejected_shutdown, offered);
        close_pool();
    }
}

static void *cancel_from_the_back(void *argument)
{
    struct submitter *self = argument;
    for (int i = TASKS_EACH; i-- > 0;)
        cancel_record(&self->records[i]);
    return NULL;
}

static void futures_may_be_cancelled_while_the_pool_closes(void **state UNUSED)
{
    for (int round = 0; round < 10; round++) {
        reset_records();
        open_alone("core=2 queue=10000");
        for (size_t i = 0; i < (size_t)SUBMITTERS * TASKS_EACH; i++)
            offer_record(&submitters[i % SUBMITTERS].records[i / SUBMITTERS], &submitters[0].seed);
        start_threads(cancel_from_the_back);
        close_pool();
        join_threads();
        assert_int_equal(check_records(), offered);
    }
}

static int do_nothing(void *argument UNUSED)
{
    return 0;
}

static int call_children(void *failures)
{
    for (int i = 0; i < 2000; i++) {
        executor_future *child = NULL;
        *(atomic_int *)failures +=
            executor_pool_submit(rig.pool, &(struct executor_job){.run = do_nothing}, &child) ||
            executor_future_wait(child, EXECUTOR_FOREVER);
        executor_future_free(child);
    }
    return 0;
}

static void one_spare_thread_is_enough_for_all_parents(void **state UNUSED)
{
    open_alone("core=3 max=4 keep_alive=0s");
    atomic_int failures = 0;
    executor_future *parents[3];
    struct executor_job job = {.run = call_children, .argument = &failures};
    for (size_t i = 0; i < COUNT_OF(parents); i++)
        assert_code(executor_pool_submit(rig.pool, &job, &parents[i]), OK);
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        assert_code(executor_future_wait(parents[i], EXECUTOR_FOREVER), OK);
        executor_future_free(parents[i]);
    }
    assert_int_equal(failures, 0);
}

int main(void)
{
    seed_random();
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_accepted_task_ends_once),
        RIG_TEST(futures_may_be_cancelled_while_the_pool_closes),
        RIG_TEST(one_spare_thread_is_enough_for_all_parents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
