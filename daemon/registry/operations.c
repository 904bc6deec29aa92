/* DRAIN, RESTART and BACKUP. */
#include "daemon/registry/crew.h"
#include "daemon/registry/fleet.h"
#include "daemon/registry/health.h"

/* How long past its timeout a drain waits for a shared store's counts, so that 0 is of use. */
#define NEWS_GRACE_NS SECOND

struct drain {
    struct executor *executor;
    struct request *request;
    struct timer timeout;
    uint64_t ticket; /* counts from before it may lack what other hosts have acknowledged */
    bool overdue;
    struct drain *prev, *next;
};

static uint64_t unfinished(const struct executor *executor)
{
    return executor_backlog(executor) + executor->transient_count + executor->storing_count;
}

static bool has_fresh_counts(const struct drain *drain)
{
    return fleet_has_news(drain->executor->registry->fleet, drain->ticket);
}

static void answer_drain(void *waiter)
{
    struct drain *drain = waiter;
    struct executor *executor = drain->executor;
    uintmax_t left = unfinished(executor);
    const char *code = executor->registry->phase == REGISTRY_CLOSED ? "SHUTDOWN" : "TIMEOUT";
    if (!has_fresh_counts(drain))
        answer_error(drain->request, code, "the database has not said what %s has left",
                     executor->name);
    else if (left == 0)
        answer_word(drain->request, "OK");
    else
        answer_error(drain->request, code, "%s still has %ju unfinished tasks%s", executor->name,
                     left, executor->pause.active ? ", and is paused" : "");
    timer_set(executor->registry->loop, &drain->timeout, NEVER);
    DL_DELETE(executor->drains, drain);
    free(drain);
}

static void drain_timed_out(struct timer *timer)
{
    struct drain *drain = CONTAINER_OF(timer, struct drain, timeout);
    struct loop *loop = drain->executor->registry->loop;
    if (drain->overdue || has_fresh_counts(drain)) {
        answer_drain(drain);
        return;
    }
    drain->overdue = true;
    timer_set(loop, timer, loop_now(loop) + NEWS_GRACE_NS);
}

void drains_review(struct executor *executor)
{
    struct drain *drain, *next;
    DL_FOREACH_SAFE(executor->drains, drain, next) {
        if (executor->registry->phase == REGISTRY_CLOSED ||
            ((unfinished(executor) == 0 || drain->overdue) && has_fresh_counts(drain)))
            answer_drain(drain);
    }
}

void registry_drain(struct registry *registry, struct request *request, struct slice name,
                    int64_t until_ns)
{
    struct executor *executor = executor_for_operation(registry, request, name, "drain");
    if (!executor)
        return;
    struct drain *drain = NEW(struct drain);
    *drain = (struct drain){executor, request, .timeout.fire = drain_timed_out,
                            .ticket = fleet_ask_for_news(registry->fleet)};
    DL_APPEND(executor->drains, drain);
    timer_set(registry->loop, &drain->timeout, until_ns);
    executor_touch(executor);
    request->set_load(request, LOAD_FULL);
    request_on_abandon(request, answer_drain, drain);
}

void registry_restart(struct registry *registry, struct request *request, struct slice name)
{
    struct executor *executor = executor_for_request(registry, request, name);
    if (!executor)
        return;
    if (!executor->crew) {
        answer_error(request, "ERR", "%s has no handler to restart", executor->name);
        return;
    }
    log_info("%s: restarted by user %u", executor->name, request->caller->uid);
    handler_restart(executor->crew->handler);
    pool_refresh(executor->crew->pool);
    health_review(executor);
    answer_word(request, "OK");
}

static void backed_up(void *request, const char *error)
{
    if (error)
        answer_error(request, "ERR", "%s", error);
    else
        answer_word(request, "OK");
}

void registry_backup(struct registry *registry, struct request *request, const char *path)
{
    request->set_load(request, LOAD_FULL);
    store_backup(registry->store, path, backed_up, request);
}
