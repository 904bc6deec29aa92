/* Floods of jobs with no future, which queue as notes. */
#include "tests/unit/embedded/rig.h"

#define SUBMITTERS 3
#define JOBS_EACH 20000

struct item {
    bool accepted;
    atomic_int runs, dones, releases;
    enum executor_code outcome;
    int place; /* among those that ran */
};

static struct item items[SUBMITTERS][JOBS_EACH];
static atomic_int places, offered;

static int run(void *argument)
{
    struct item *item = argument;
    item->runs++;
    item->place = places++;
    return item->place % 5 == 0;
}

static void done(void *argument, enum executor_code outcome)
{
    struct item *item = argument;
    item->dones += item->releases == 0;
    item->outcome = outcome;
}

static void release(void *argument)
{
    ((struct item *)argument)->releases++;
}

static void *flood(void *argument)
{
    struct item *row = argument;
    for (struct item *item = row; item < row + JOBS_EACH; item++, offered++) {
        struct executor_job job = {run, item, done, release, .bytes = 1};
        item->accepted = executor_pool_submit(rig.pool, &job, NULL) == EXECUTOR_OK;
    }
    return NULL;
}

/* Looks at the pool while the submitters are at work, and then shuts it down. */
static void flood_pool(const char *settings, bool stop_early)
{
    memset(items, 0, sizeof items);
    places = offered = 0;
    open_alone(settings);
    pthread_t threads[SUBMITTERS];
    for (size_t i = 0; i < SUBMITTERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, flood, items[i]), 0);
    for (; offered < SUBMITTERS * JOBS_EACH / 2; usleep(300)) {
        struct executor_pool_status status = status_now();
        assert_in_range(status.queued, 0, status.queue);
    }
    if (stop_early)
        assert_code(executor_pool_stop(rig.pool), OK);
    for (size_t i = 0; i < SUBMITTERS; i++)
        pthread_join(threads[i], NULL);
    assert_code(executor_pool_drain(rig.pool), OK);
    assert_code(executor_pool_await(rig.pool, EXECUTOR_FOREVER), OK);
}

static void check_items_against_figures(void)
{
    uint64_t accepted = 0, ended[EXECUTOR_PROTOCOL + 1] = {0};
    for (size_t i = 0; i < (size_t)SUBMITTERS * JOBS_EACH; i++) {
        const struct item *item = &items[i / JOBS_EACH][i % JOBS_EACH];
        bool ran = item->outcome == EXECUTOR_OK || item->outcome == EXECUTOR_FAILED;
        assert_int_equal(item->runs, item->accepted && ran);
        assert_int_equal(item->outcome == EXECUTOR_FAILED, item->runs && item->place % 5 == 0);
        assert_int_equal(item->dones, item->accepted);
        assert_int_equal(item->releases, item->accepted);
        accepted += item->accepted;
        ended[item->outcome] += item->accepted;
    }
    const struct figures *figures = figures_now();
    assert_int_equal(figures->submitted, accepted);
    assert_int_equal(figures->succeeded, ended[EXECUTOR_OK]);
    assert_int_equal(figures->failed, ended[EXECUTOR_FAILED]);
    assert_int_equal(figures->cancelled, ended[EXECUTOR_CANCELLED]);
    assert_int_equal(figures->discarded, ended[EXECUTOR_DISCARDED]);
}

static void every_job_ends_once_and_is_counted(void **state UNUSED)
{
    const char *settings[] = {
        "core=4 queue=100000",
        "core=2 max=4 queue=64",
        "core=3 queue=300 reject=discard_oldest",
        "core=2 queue=200 queue_bytes=150B reject=caller_runs",
    };
    for (size_t i = 0; i < 2 * COUNT_OF(settings); i++) {
        flood_pool(settings[i / 2], i % 2);
        check_items_against_figures();
        close_pool();
    }
}

static void one_thread_runs_each_submitters_jobs_in_order(void **state UNUSED)
{
    flood_pool("core=1 max=1 queue=500 reject=block block_timeout=1h", false);
    assert_int_equal(places, SUBMITTERS * JOBS_EACH);
    for (size_t row = 0; row < SUBMITTERS; row++)
        for (size_t i = 1; i < JOBS_EACH; i++)
            assert_true(items[row][i - 1].place < items[row][i].place);
}

static int do_nothing(void *argument UNUSED)
{
    return 0;
}

static int meet(void *barrier)
{
    pthread_barrier_wait(barrier);
    return 0;
}

/* Each meeting needs every thread, so it hangs if one holds a job back for itself. */
static void no_job_waits_behind_one_that_blocks(void **state UNUSED)
{
    enum {
        THREADS = 4
    };
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    open_alone("core=4 max=4 queue=100000");
    for (int i = 0; i < 50000; i++) {
        struct executor_job job = {i % 1000 < THREADS ? meet : do_nothing, &barrier, .bytes = 0};
        assert_code(executor_pool_submit(rig.pool, &job, NULL), OK);
    }
    close_pool();
    pthread_barrier_destroy(&barrier);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_job_ends_once_and_is_counted),
        RIG_TEST(one_thread_runs_each_submitters_jobs_in_order),
        RIG_TEST(no_job_waits_behind_one_that_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
