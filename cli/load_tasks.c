/* The load's tasks one by one: trying the payload, and leaving none behind. */
#include <pthread.h>
#include <stdatomic.h>

#include "cli/interrupt.h"
#include "cli/load.h"
#include "cli/output.h"
#include "cli/report.h"
#include "common/clock.h"
#include "daemon/base/memory.h"

#define GLANCE_MS 100 /* between looks at whether the user has interrupted */
#define EXPIRY_MARGIN_MS 60000
#define LONGEST_TRIAL_MS 3600000
#define LONGEST_STOP_MS 30000
#define CANCELLING_THREADS 8 /* cancels of durable tasks share their disk syncs */

enum executor_code load_submit(const struct load *load, int64_t life_ms,
                               struct executor_submission *tasks, size_t count)
{
    struct executor_submit_options options = {
        .deadline_ms = life_ms + EXPIRY_MARGIN_MS + (int64_t)(10 * load->run_ms),
        .timeout_ms = slow_answer_timeout_ms(load->run),
    };
    for (size_t i = 0; i < count; i++)
        tasks[i] = (struct executor_submission){load->name, load->payload.data, load->payload.size,
                                                .options = &options};
    return executor_submit_batch(load->run->client, tasks, count);
}

static bool is_in_state(const json_t *task, const char *state)
{
    return strcmp(text_field(task, "state"), state) == 0;
}

static bool is_waiting(const json_t *task)
{
    return is_in_state(task, "queued") || is_in_state(task, "delayed");
}

static bool is_unfinished(const json_t *task)
{
    return is_waiting(task) || is_in_state(task, "running");
}

/* The daemon's count includes an attempt that a cancel or a deadline stopped. */
static bool has_failed(const json_t *task)
{
    return is_in_state(task, "failed") ||
           (is_unfinished(task) && number_field(task, "failed_attempts") > 0);
}

/* Gives the task once it has ended or an attempt has failed, or else at the deadline or an
 * interrupt. NULL if it is no longer kept. */
static enum executor_code await_attempt(executor_client *client, int64_t id, int64_t deadline_ns,
                                        json_t **task)
{
    for (;;) {
        struct executor_bytes reply = {0};
        bool last = interrupted() || clock_now_ns() >= deadline_ns;
        struct executor_wait_options glance = {.timeout_ms = GLANCE_MS};
        enum executor_code code = last ? executor_task(client, id, &reply)
                                       : executor_await(client, id, 0, &glance, &reply);
        *task = parse_reply(&reply);
        if (code != EXECUTOR_TIMEOUT || last)
            return code == EXECUTOR_NOTFOUND ? EXECUTOR_OK : code;
        json_decref(*task);
    }
}

/* A failed durable task is cancelled too, or it would await an operator. */
static enum executor_code dismiss(executor_client *client, int64_t id, const json_t *task)
{
    bool kept = is_in_state(task, "failed") && json_is_true(json_object_get(task, "durable"));
    enum executor_code code = is_unfinished(task) || kept ? executor_cancel(client, id) : 0;
    return code == EXECUTOR_CONFLICT || code == EXECUTOR_NOTFOUND ? EXECUTOR_OK : code;
}

struct clearance {
    executor_client *client;
    const int64_t *ids;
    size_t count;
    atomic_size_t next;
};

/* Any thread. What goes wrong here is met again, and reported, by the pass that follows. */
static void *cancel_waiting(void *argument)
{
    struct clearance *clearance = argument;
    enum executor_code code = EXECUTOR_OK;
    for (size_t i; !code && (i = clearance->next++) < clearance->count;) {
        json_t *task;
        code = await_attempt(clearance->client, clearance->ids[i], 0, &task);
        if (interrupted() || (is_waiting(task) && !has_failed(task)))
            code = code ?: dismiss(clearance->client, clearance->ids[i], task);
        json_decref(task);
    }
    return NULL;
}

static void cancel_all_waiting(struct clearance *clearance)
{
    pthread_t threads[CANCELLING_THREADS];
    size_t started = 0;
    while (started < MIN(CANCELLING_THREADS, clearance->count) &&
           pthread_create(&threads[started], NULL, cancel_waiting, clearance) == 0)
        started++;
    cancel_waiting(clearance);
    while (started)
        pthread_join(threads[--started], NULL);
}

static int report_left_behind(enum executor_code code)
{
    if (code)
        report("cannot cancel the load's last tasks, which will expire by themselves: %s",
               executor_last_error());
    return exit_status_of(code);
}

/* Returns once the cancelled attempts have stopped, so that their threads are free again. */
static void await_stops(executor_client *client, const struct buffer *stopping)
{
    int64_t deadline_ns = clock_now_ns() + LONGEST_STOP_MS * MILLISECOND;
    for (size_t i = 0; i < stopping->size / sizeof(int64_t); i++) {
        struct executor_wait_options wait = {
            .timeout_ms = clock_poll_timeout(deadline_ns, clock_now_ns()),
        };
        executor_result(client, ((const int64_t *)stopping->data)[i], &wait, NULL);
    }
}

int load_clear_away(const struct load *load, const int64_t *ids, size_t count, uint64_t *failed)
{
    executor_client *client = load->run->client;
    cancel_all_waiting(&(struct clearance){.client = client, .ids = ids, .count = count});
    int64_t deadline_ns = clock_now_ns() + load->step_ms * MILLISECOND;
    struct buffer stopping = {0};
    enum executor_code code = EXECUTOR_OK;
    for (size_t i = 0; i < count && !code; i++) {
        json_t *task;
        code = await_attempt(client, ids[i], deadline_ns, &task) ?: dismiss(client, ids[i], task);
        *failed += has_failed(task);
        if (is_unfinished(task))
            buffer_append(&stopping, &ids[i], sizeof ids[i]);
        json_decref(task);
    }
    if (!code)
        await_stops(client, &stopping);
    buffer_free(&stopping);
    return report_left_behind(code);
}

/* A daemon that has gone is reported by the clearing away. */
static int judge_trial(executor_client *client, int64_t id, int64_t deadline_ns)
{
    json_t *task;
    await_attempt(client, id, deadline_ns, &task);
    bool bad = task && !is_in_state(task, "succeeded") && !interrupted();
    if (bad && has_failed(task))
        report("a trial task failed, so give a payload that succeeds: %s",
               text_field(task, "error"));
    else if (bad)
        report("a trial task did not succeed: it is %s", text_field(task, "state"));
    json_decref(task);
    return bad ? EXIT_FAILED : 0;
}

int load_try_tasks(const struct load *load, size_t count)
{
    int64_t patience_ms = MIN(slow_answer_timeout_ms(load->run), LONGEST_TRIAL_MS);
    int64_t deadline_ns = clock_now_ns() + patience_ms * MILLISECOND;
    struct executor_submission *tasks = NEW_ARRAY(struct executor_submission, count);
    int64_t *ids = NEW_ARRAY(int64_t, count);
    size_t accepted = 0;
    enum executor_code code = load_submit(load, patience_ms, tasks, count);
    for (size_t i = 0; i < count; i++)
        if (tasks[i].id)
            ids[accepted++] = tasks[i].id;
    int status = accepted ? 0 : report_code(code);
    for (size_t i = 0; i < accepted && !status; i++)
        status = judge_trial(load->run->client, ids[i], deadline_ns);
    status = exit_status_worse(status, load_clear_away(load, ids, accepted, &(uint64_t){0}));
    free(tasks);
    free(ids);
    return status;
}
