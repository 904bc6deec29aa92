/* A pool thread's side of the handlers. */
#include "daemon/handlers/runner.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/base/containers.h"

static const struct runner_kind *const kinds[] = {
    [HANDLER_COMMAND] = &command_kind,
    [HANDLER_WORKER] = &worker_kind,
    [HANDLER_PLUGIN] = &plugin_kind,
    [HANDLER_HTTP] = &http_kind,
};

struct runner *runner_new(struct handler *handler)
{
    struct runner *runner = NEW(struct runner);
    runner->handler = handler;
    runner->thread = gettid();
    runner->wake = -1;
    runner->deadline_ns = NEVER;
    pthread_mutex_lock(&handler->lock);
    DL_APPEND(handler->runners, runner);
    pthread_mutex_unlock(&handler->lock);
    return runner;
}

static void drop_revision(struct runner *runner)
{
    if (runner->state)
        kinds[runner->revision->config.kind]->free_state(runner);
    runner->state = NULL;
    revision_unref(runner->revision);
}

/* Returns NULL if the executor has no handler any more. */
static const struct runner_kind *catch_up(struct runner *runner)
{
    if (runner->revision != runner->handler->revision) {
        drop_revision(runner);
        runner->revision = handler_take_revision(runner->handler);
    }
    return kinds[runner->revision->config.kind];
}

void runner_refresh(struct runner *runner)
{
    const struct runner_kind *kind = catch_up(runner);
    struct buffer error = {0};
    bool ready = !kind || !kind->warm_up || kind->warm_up(runner, &error);
    handler_report_start(runner->handler, ready ? NULL : buffer_string(&error));
    buffer_free(&error);
}

static bool open_wake(struct runner *runner)
{
    if (runner->wake < 0)
        runner->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return runner->wake >= 0;
}

static void run(struct runner *runner, struct attempt *attempt)
{
    const struct runner_kind *kind = catch_up(runner);
    if (kind && !kind->needs_no_wake && !open_wake(runner))
        attempt_fail(attempt, VERDICT_UNAVAILABLE, "cannot run a task", slice_of(strerror(errno)));
    else if (runner_is_cut_off(runner))
        attempt_end_cut_off(attempt, slice_of(""));
    else if (kind)
        kind->run(runner, attempt);
    else
        attempt_end_unavailable(attempt, "the executor has no handler");
}

void runner_run(struct runner *runner, struct attempt *attempt)
{
    atomic_store_explicit(&attempt->thread, runner->thread, memory_order_release);
    runner->attempt = attempt;
    runner->deadline_ns = MAX(attempt->deadline_ns, attempt->latest_deadline_ns);
    if (attempt->deadline_ns != NEVER)
        runner->began_ns = clock_now_ns();
    run(runner, attempt);
    runner->deadline_ns = NEVER;
    atomic_store_explicit(&attempt->process_group, 0, memory_order_release);
    atomic_store_explicit(&runner->attempt, NULL, memory_order_release);
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;
    drop_revision(runner);
    pthread_mutex_lock(&runner->handler->lock);
    DL_DELETE(runner->handler->runners, runner);
    pthread_mutex_unlock(&runner->handler->lock);
    if (runner->wake >= 0)
        close(runner->wake);
    free(runner);
}

bool runner_start_clock(struct runner *runner)
{
    struct attempt *attempt = runner->attempt;
    bool in_time = true;
    if (attempt->deadline_ns != NEVER) {
        int64_t now_ns = clock_now_ns();
        int64_t postponed = clock_add(attempt->deadline_ns, now_ns - runner->began_ns);
        int64_t latest = MAX(attempt->deadline_ns, attempt->latest_deadline_ns);
        runner->began_ns = now_ns; /* A second worker may yet be needed. */
        attempt->deadline_ns = runner->deadline_ns = MIN(postponed, latest);
        /* A timeout that passed while this thread had no processor is no fault of the handler. */
        in_time = now_ns < latest;
    }
    if (in_time && attempt->stop == STOP_NONE)
        return true;
    attempt_end_unavailable(attempt, "the handler was not ready before the task's deadline");
    return false;
}

int64_t runner_budget_ms(const struct runner *runner)
{
    if (runner->deadline_ns == NEVER)
        return 0;
    int64_t left_ms = (runner->deadline_ns - clock_now_ns()) / MILLISECOND;
    return MAX(left_ms, 1);
}

enum stop_request runner_stop_request(const struct runner *runner)
{
    const struct attempt *attempt = runner->attempt;
    return attempt ? attempt->stop : STOP_NONE;
}

bool runner_is_cut_off(const struct runner *runner)
{
    return runner_stop_request(runner) != STOP_NONE ||
           (runner->deadline_ns != NEVER && clock_now_ns() >= runner->deadline_ns);
}

void runner_clear_wake(struct runner *runner)
{
    eventfd_t ignored;
    eventfd_read(runner->wake, &ignored);
}

void runner_poll(struct runner *runner, struct pollfd *fds, size_t count, int64_t until_ns)
{
    struct pollfd all[MOST_POLLED_FDS + 1];
    for (size_t i = 0; i < count; i++)
        all[i] = (struct pollfd){.fd = fds[i].fd, .events = fds[i].events};
    all[count] = (struct pollfd){.fd = runner->wake, .events = POLLIN};
    poll(all, count + 1, until_ns == NEVER ? -1 : clock_poll_timeout(until_ns, clock_now_ns()));
    for (size_t i = 0; i < count; i++)
        fds[i].revents = all[i].revents;
    if (all[count].revents)
        runner_clear_wake(runner);
}

void attempt_end(struct attempt *attempt, enum verdict verdict, struct blob *output)
{
    attempt->verdict = verdict;
    attempt->output = output;
}

void attempt_fail(struct attempt *attempt, enum verdict verdict, const char *reason,
                  struct slice detail)
{
    detail.size = MIN(detail.size, LONGEST_ERROR_TEXT);
    while (detail.size && strchr(" \t\r\n", detail.data[detail.size - 1]))
        detail.size--;
    struct buffer text = {0};
    buffer_printf(&text, "%s%s", reason, *reason && detail.size ? ": " : "");
    buffer_append(&text, detail.data, detail.size);
    attempt_end(attempt, verdict, blob_new(text.data, text.size));
    buffer_free(&text);
}

void attempt_end_cut_off(struct attempt *attempt, struct slice detail)
{
    if (attempt->stop != STOP_NONE)
        attempt_fail(attempt, VERDICT_STOPPED, "stopped", detail);
    else
        attempt_fail(attempt, VERDICT_TIMED_OUT, "timed out", detail);
}

void attempt_end_unavailable(struct attempt *attempt, const char *reason)
{
    if (attempt->stop != STOP_NONE)
        attempt_end_cut_off(attempt, slice_of(""));
    else
        attempt_fail(attempt, VERDICT_UNAVAILABLE, reason, slice_of(""));
}

void attempt_end_too_large(struct attempt *attempt, uint64_t max_result)
{
    attempt_end(attempt, VERDICT_FAILED,
                blob_printf("the result is larger than max_payload (%" PRIu64
                            " bytes); return less, or raise max_payload",
                            max_result));
}
