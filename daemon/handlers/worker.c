/* A long-lived process for each pool thread. This file decides what an exchange means for the task
 * and for the worker. */
#include "common/text.h"
#include "daemon/base/log.h"
#include "daemon/handlers/descriptors.h"
#include "daemon/handlers/worker_exchange.h"

static struct worker *worker_of(struct runner *runner)
{
    if (!runner->state)
        runner->state = NEW(struct worker);
    return runner->state;
}

static void accept_reply(struct exchange *exchange, struct attempt *attempt)
{
    struct slice text = blob_slice(exchange->body);
    if (exchange->verdict == VERDICT_SUCCEEDED)
        attempt_end(attempt, VERDICT_SUCCEEDED, blob_ref(exchange->body));
    else
        attempt_fail(attempt, exchange->verdict, text.size ? "" : "the worker gave no reason",
                     text);
}

/* Ends the worker, and appends what it did wrong. */
static void dismiss(struct worker *worker, struct runner *runner, const struct exchange *exchange,
                    enum exchange_result result, struct buffer *reason)
{
    if (result == EXCHANGE_CLOSED)
        worker_await_death(worker, runner);
    buffer_append_string(reason, "the worker ");
    if (result == EXCHANGE_BAD_HEADER) {
        buffer_append_string(reason, "must reply OK, RETRY or FAIL and a length, but wrote \"");
        text_append_printable(reason, (struct slice){exchange->header, exchange->header_size});
        buffer_append_string(reason, "\"");
    } else if (result == EXCHANGE_SURPLUS) {
        buffer_append_string(reason, "wrote more than the length it announced; count bytes, not "
                                     "characters, and add no newline");
    } else if (worker->process.exited) {
        process_describe_exit(&worker->process, reason);
    } else {
        buffer_append_string(reason, "closed descriptor 3 or 4");
    }
    worker_end(worker, runner);
}

/* Returns false, with no verdict, if the task should go to a new worker instead. */
static bool judge_breakdown(struct worker *worker, struct runner *runner, struct attempt *attempt,
                            const struct exchange *exchange, enum exchange_result result)
{
    struct buffer reason = {0};
    dismiss(worker, runner, exchange, result, &reason);
    bool untouched = worker->unread_at_end == exchange->sent;
    bool pass_on = untouched && !exchange->is_second && !worker->process.lost;
    if (!worker->process.lost)
        log_warning("%s[%d]: %s", runner->handler->executor, worker->process.pid,
                    buffer_string(&reason));
    if (untouched)
        buffer_append_string(&reason, " before it read a task");
    if (!untouched && !worker->process.lost)
        attempt_fail(attempt, VERDICT_RETRY, buffer_string(&reason), slice_of(""));
    else if (!pass_on)
        attempt_end_unavailable(attempt, buffer_string(&reason));
    buffer_free(&reason);
    return !pass_on;
}

static bool hand_over(struct worker *worker, struct runner *runner, struct attempt *attempt,
                      bool is_second)
{
    atomic_store_explicit(&attempt->process_group, worker->process.pid, memory_order_release);
    process_set_leased(&worker->process, attempt->leased);
    struct exchange exchange = {.max_result = runner->handler->max_result, .is_second = is_second};
    enum exchange_result result = exchange_run(&exchange, worker, runner, attempt);
    bool judged = true;
    if (result == EXCHANGE_REPLIED) {
        accept_reply(&exchange, attempt);
        if (worker_count_task_and_check_wear(worker) || exchange.sent < exchange.request_size)
            worker_retire(worker, runner);
    } else if (result == EXCHANGE_CUT_OFF) {
        /* One that answers SIGTERM by finishing its task then finds end of file. */
        if (exchange.sent == exchange.request_size)
            fd_close(&worker->tasks);
        worker_end(worker, runner);
        attempt_end_cut_off(attempt, slice_of(""));
    } else if (result == EXCHANGE_TOO_LARGE) {
        worker_end(worker, runner);
        attempt_end_too_large(attempt, exchange.max_result);
    } else {
        judged = judge_breakdown(worker, runner, attempt, &exchange, result);
    }
    blob_unref(exchange.body);
    return judged;
}

static bool try_worker(struct runner *runner, struct attempt *attempt, bool is_second)
{
    struct worker *worker = worker_of(runner);
    struct buffer error = {0};
    if (worker_make_ready(worker, runner, &error))
        return !runner_start_clock(runner) || hand_over(worker, runner, attempt, is_second);
    attempt_end_unavailable(attempt, buffer_string(&error));
    buffer_free(&error);
    return true;
}

/* Nothing watches an idle worker, so its death shows only when it leaves a task unread. */
static void run(struct runner *runner, struct attempt *attempt)
{
    if (!try_worker(runner, attempt, false))
        try_worker(runner, attempt, true);
}

static bool warm_up(struct runner *runner, struct buffer *error)
{
    return worker_make_ready(worker_of(runner), runner, error);
}

static void free_state(struct runner *runner)
{
    struct worker *worker = runner->state;
    if (worker->phase == WORKER_READY)
        worker_retire(worker, runner);
    worker_end(worker, runner);
    free(worker);
}

const struct runner_kind worker_kind = {.warm_up = warm_up, .run = run, .free_state = free_state};
