/* A C call on the pool thread. Tasks that were running when the daemon died run again one at a
 * time, and only a crash during such a run costs an attempt. */
#include "daemon/handlers/crash_marks.h"
#include "daemon/handlers/plugin_loader.h"
#include "daemon/handlers/runner.h"
#include "daemon/handlers/solo_gate.h"

/* Before a task that has crashed the daemon runs again, so that the outcomes of others reach the
 * disk. Otherwise two such tasks could keep undoing each other's count of attempts. */
#define SETTLING_TIME (200 * MILLISECOND)
#define LARGEST_KEPT_OUTPUT (64 * KIB)
#define GATE_CLOSED "a plugin task was running alone after a crash until this task's deadline"

struct plugin_thread {
    const struct executor_plugin *plugin;
    void *state;
    struct mark *mark; /* from its first durable task */
    struct buffer output;
};

struct call {
    struct executor_plugin_task task;
    struct runner *runner;
    struct buffer *output;
    uint64_t max_result;
    bool too_large;
    bool told_to_stop;
};

static struct call *call_of(struct executor_plugin_task *task)
{
    return CONTAINER_OF(task, struct call, task);
}

static bool task_write(struct executor_plugin_task *task, const void *data, size_t size)
{
    struct call *call = call_of(task);
    call->too_large |= size > call->max_result - call->output->size;
    if (!call->too_large)
        buffer_append(call->output, data, size);
    if (call->output->failed)
        out_of_memory();
    return !call->too_large;
}

static bool task_cancelled(struct executor_plugin_task *task)
{
    struct call *call = call_of(task);
    return call->told_to_stop = runner_is_cut_off(call->runner);
}

static int64_t task_budget_ms(struct executor_plugin_task *task)
{
    return runner_budget_ms(call_of(task)->runner);
}

/* Work that ran over without noticing is done all the same, so its success stands. */
static void judge(const struct call *call, enum executor_outcome outcome, struct attempt *attempt)
{
    struct slice output = {call->output->data, call->output->size};
    bool succeeded = outcome == EXECUTOR_PLUGIN_OK;
    if (call->told_to_stop || (!succeeded && runner_is_cut_off(call->runner)))
        attempt_end_cut_off(attempt, succeeded ? slice_of("") : output);
    else if (call->too_large)
        attempt_end_too_large(attempt, call->max_result);
    else if (succeeded)
        attempt_end(attempt, VERDICT_SUCCEEDED, blob_new(output.data, output.size));
    else
        attempt_fail(attempt, outcome == EXECUTOR_PLUGIN_FAIL ? VERDICT_FAILED : VERDICT_RETRY,
                     output.size ? "" : "the plugin gave no reason", output);
}

static void call_plugin(struct runner *runner, struct attempt *attempt)
{
    struct plugin_thread *thread = runner->state;
    struct call call = {.task = {.id = attempt->task_id,
                                 .attempt = attempt->number,
                                 .payload = attempt->payload.data ?: "",
                                 .payload_size = attempt->payload.size,
                                 .write = task_write,
                                 .cancelled = task_cancelled,
                                 .budget_ms = task_budget_ms},
                        .runner = runner,
                        .output = &thread->output,
                        .max_result = runner->handler->max_result};
    judge(&call, thread->plugin->run(thread->state, &call.task), attempt);
    if (thread->output.capacity > LARGEST_KEPT_OUTPUT)
        buffer_free(&thread->output);
    else
        buffer_consume(&thread->output, thread->output.size);
}

static void run_beside_others(struct runner *runner, struct attempt *attempt, struct mark *mark)
{
    if (!runner_start_clock(runner))
        return;
    if (mark)
        atomic_store_explicit(&mark->task_id, attempt->task_id, memory_order_release);
    call_plugin(runner, attempt);
    if (mark)
        atomic_store_explicit(&mark->task_id, 0, memory_order_release);
}

static void charge_for_crash(struct attempt *attempt, struct mark *suspicion)
{
    suspicion->state = MARK_CULPRIT;
    attempt_fail(attempt, VERDICT_RETRY, "the daemon crashed while this task ran alone in a plugin",
                 slice_of(""));
}

static void run_alone(struct runner *runner, struct attempt *attempt, struct mark *suspicion)
{
    struct solo_gate *gate = runner->handler->handlers->gate;
    int64_t quiet_ns = suspicion->state == MARK_CULPRIT ? SETTLING_TIME : 0;
    int64_t turn = solo_gate_take_turn(gate, runner, quiet_ns);
    if (!turn) {
        attempt_end_unavailable(attempt, GATE_CLOSED);
        return;
    }
    if (runner_start_clock(runner)) {
        uint32_t previous = atomic_exchange(&suspicion->state, MARK_ALONE);
        call_plugin(runner, attempt);
        /* A run that was cut short proves nothing. */
        if (attempt->verdict == VERDICT_STOPPED)
            suspicion->state = previous;
        else
            suspicion->task_id = 0;
    }
    solo_gate_end_turn(gate, turn);
}

static void run_in_turn(struct runner *runner, struct attempt *attempt)
{
    const struct handlers *handlers = runner->handler->handlers;
    const struct plugin_thread *thread = runner->state;
    struct mark *suspicion = crash_marks_find(handlers->marks, attempt->task_id);
    if (suspicion && suspicion->state != MARK_CRASHED) {
        run_alone(runner, attempt, suspicion);
    } else if (solo_gate_share(handlers->gate, runner)) {
        if (suspicion)
            charge_for_crash(attempt, suspicion);
        else
            run_beside_others(runner, attempt, attempt->durable ? thread->mark : NULL);
        solo_gate_unshare(handlers->gate);
    } else {
        attempt_end_unavailable(attempt, GATE_CLOSED);
    }
}

/* All of a revision's threads use the version that the first of them found. */
static const struct executor_plugin *plugin_of(const struct runner *runner, struct buffer *error)
{
    struct revision *revision = runner->revision;
    if (!revision->plugin) {
        const struct executor_plugin *none = NULL;
        struct plugin_loader *loader = runner->handler->handlers->plugins;
        const struct executor_plugin *loaded = plugin_load(loader, revision->config.plugin, error);
        atomic_compare_exchange_strong(&revision->plugin, &none, loaded);
    }
    return revision->plugin;
}

static bool start_thread(struct runner *runner, struct buffer *error)
{
    struct plugin_thread thread = {.plugin = plugin_of(runner, error)};
    if (!thread.plugin)
        return false;
    const struct handler_config *config = &runner->revision->config;
    struct executor_plugin_setup setup = {.executor = runner->handler->executor,
                                          .dir = config->dir,
                                          .env = (const char *const *)config->env,
                                          .socket = runner->handler->handlers->socket};
    const char *refusal =
        thread.plugin->thread_start ? thread.plugin->thread_start(&setup, &thread.state) : NULL;
    if (refusal) {
        buffer_printf(error, "the plugin's thread_start failed: %.*s", (int)LONGEST_ERROR_TEXT,
                      refusal);
        return false;
    }
    runner->state = memcpy(NEW(struct plugin_thread), &thread, sizeof thread);
    handler_report_start(runner->handler, NULL);
    return true;
}

static bool make_ready(struct runner *runner, bool durable, struct buffer *error)
{
    if (!runner->state && !start_thread(runner, error))
        return false;
    struct plugin_thread *thread = runner->state;
    if (durable && !thread->mark)
        thread->mark = crash_marks_take(runner->handler->handlers->marks, error);
    return !durable || thread->mark;
}

static void run(struct runner *runner, struct attempt *attempt)
{
    struct buffer error = {0};
    if (make_ready(runner, attempt->durable, &error))
        run_in_turn(runner, attempt);
    else
        attempt_end_unavailable(attempt, buffer_string(&error));
    buffer_free(&error);
}

static bool warm_up(struct runner *runner, struct buffer *error)
{
    return make_ready(runner, false, error);
}

static void free_state(struct runner *runner)
{
    struct plugin_thread *thread = runner->state;
    if (thread->plugin->thread_stop)
        thread->plugin->thread_stop(thread->state);
    if (thread->mark)
        crash_marks_give_back(runner->handler->handlers->marks, thread->mark);
    buffer_free(&thread->output);
    free(thread);
}

const struct runner_kind plugin_kind = {
    .warm_up = warm_up, .run = run, .free_state = free_state, .needs_no_wake = true};
