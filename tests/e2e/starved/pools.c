/* A task that a pool accepts ends exactly once, and one that it refuses is left alone. */
#include <stdatomic.h>
#include <unistd.h>

#include "pool/pool.h"
#include "tests/e2e/starved/starved.h"

#define TASKS 8

struct record {
    bool accepted, listened_to, fails, plain;
    executor_future *future;
    atomic_int runs, dones, releases, calls_back;
};

static int run(void *argument)
{
    struct record *record = argument;
    record->runs++;
    return record->fails ? executor_fail("as asked") : 0;
}

static void done(void *record, UNUSED enum executor_code outcome)
{
    ((struct record *)record)->dones++;
}

static void release(void *record)
{
    ((struct record *)record)->releases++;
}

static void call_back(void *record, UNUSED enum executor_code outcome)
{
    ((struct record *)record)->calls_back++;
}

static void submit(executor_pool *pool, struct record *record)
{
    struct executor_job job = {run, record, done, release,
                               .deadline_ms = record->plain ? 0 : 60000};
    enum executor_code code =
        executor_pool_submit(pool, &job, record->plain ? NULL : &record->future);
    CHECK(!code || code == EXECUTOR_NO_MEMORY || code == EXECUTOR_BUSY);
    record->accepted = !code;
    record->listened_to =
        record->future && !executor_future_on_done(record->future, call_back, record);
}

static void await_end(struct record *record)
{
    while (record->accepted && record->plain && record->releases == 0)
        usleep(100);
    if (record->future)
        CHECK(executor_future_wait(record->future, EXECUTOR_FOREVER) ==
              (record->fails ? EXECUTOR_FAILED : EXECUTOR_OK));
    executor_future_free(record->future);
}

/* It may have started on its fallback, or lost its connection since. */
static void await_daemons_settings(executor_pool *pool)
{
    struct executor_pool_status status;
    while (executor_pool_inspect(pool, &status), !status.joined)
        usleep(500);
    CHECK(status.max == 3);
}

void open_without_fallback(void)
{
    executor_pool *pool = NULL;
    struct executor_pool_options options = {.socket_path = socket_path,
                                            .join_timeout_ms = EXECUTOR_FOREVER};
    enum executor_code code = executor_pool_open("embedded", &options, &pool);
    CHECK(code ? is_shortage(code) && !pool : pool != NULL);
    executor_pool_close(pool);
}

void use_embedded_pool(void)
{
    executor_pool *pool = NULL;
    struct executor_pool_options options = {.socket_path = socket_path,
                                            .fallback = "core=1 max=2 queue=2"};
    enum executor_code code = executor_pool_open("embedded", &options, &pool);
    CHECK(code ? code == EXECUTOR_NO_MEMORY && !pool : pool != NULL);
    if (code)
        return;
    struct record records[TASKS] = {{.fails = true}}, *last = &records[TASKS - 1];
    for (struct record *record = records; record < last; record++) {
        record->plain = (record - records) % 3 == 2;
        submit(pool, record);
    }
    for (struct record *record = records; record < last; record++)
        await_end(record);

    famine_end();
    submit(pool, last);
    CHECK(last->accepted);
    await_end(last);
    /* Not every time, since joining again follows a pause. */
    if (failing_call % 16 == 0)
        await_daemons_settings(pool);
    CHECK(executor_pool_close(pool) == EXECUTOR_OK);
    for (struct record *record = records; record <= last; record++)
        CHECK(record->runs == record->accepted && record->dones == record->accepted &&
              record->releases == record->accepted && record->calls_back == record->listened_to);
}

struct bare_task {
    struct pool_task task;
    atomic_int runs;
};

static void run_bare(UNUSED void *context, UNUSED void *thread, struct pool_task *task)
{
    CONTAINER_OF(task, struct bare_task, task)->runs++;
}

/* As the daemon does: stored tasks are never refused, and a tick retries their thread. */
void use_bare_pool(void)
{
    struct pool *pool;
    struct pool_settings settings = {.core = 2, .max = 4, .prestart = true, .queue_bytes = 1};
    if (pool_create("bare", &settings, &(struct pool_hooks){.run = run_bare}, &pool) < 0)
        return;
    struct bare_task tasks[TASKS] = {0};
    for (size_t i = 0; i < TASKS; i++) {
        tasks[i].task.stored = true;
        CHECK(pool_offer(pool, &tasks[i].task, 0) <= POOL_QUEUED);
    }
    settings.core = settings.max = 6;
    pool_configure(pool, &settings);
    famine_end();
    pool_tick(pool, 0);
    for (size_t i = 0; i < TASKS; i++)
        while (tasks[i].runs == 0)
            usleep(100);
    pool_destroy(pool);
    for (size_t i = 0; i < TASKS; i++)
        CHECK(tasks[i].runs == 1);
}
