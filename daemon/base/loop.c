#include "daemon/base/loop.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/base/polling.h"

#define EVENTS_PER_TURN 256

struct loop {
    int epoll;
    struct watch wake;
    int64_t now_ns;
    struct polling polling;
    RB_HEAD(timers, timer) timers;
    struct loop_call *deferred;
    struct epoll_event events[EVENTS_PER_TURN];
    int event_count;

    _Atomic(struct loop_call *) posted; /* newest first */
    atomic_bool asleep;
};

static int compare_timers(const struct timer *a, const struct timer *b)
{
    if (a->due_ns != b->due_ns)
        return a->due_ns < b->due_ns ? -1 : 1;
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

RB_GENERATE_PRIVATE(timers, timer, node, compare_timers)

static void clear_wake(struct watch *watch, UNUSED uint32_t events)
{
    eventfd_t ignored;
    eventfd_read(watch->fd, &ignored);
}

struct loop *loop_new(void)
{
    struct loop *loop = NEW(struct loop);
    loop->now_ns = clock_now_ns();
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    loop->wake = (struct watch){.ready = clear_wake, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (loop->epoll < 0 || loop->wake.fd < 0 || loop_watch(loop, &loop->wake, EPOLLIN) < 0) {
        int error = errno;
        loop_free(loop);
        errno = error;
        return NULL;
    }
    return loop;
}

void loop_free(struct loop *loop)
{
    if (!loop)
        return;
    close(loop->wake.fd);
    close(loop->epoll);
    free(loop);
}

int64_t loop_now(const struct loop *loop)
{
    return loop->now_ns;
}

int loop_watch(struct loop *loop, struct watch *watch, uint32_t events)
{
    if (watch->added && watch->events == events)
        return 0;
    struct epoll_event event = {.events = events, .data.ptr = watch};
    if (epoll_ctl(loop->epoll, watch->added ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, watch->fd, &event) < 0)
        return -errno;
    watch->added = true;
    watch->events = events;
    return 0;
}

void loop_unwatch(struct loop *loop, struct watch *watch)
{
    if (!watch->added)
        return;
    epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->added = false;
    for (int i = 0; i < loop->event_count; i++)
        if (loop->events[i].data.ptr == watch)
            loop->events[i].data.ptr = NULL;
}

void timer_set(struct loop *loop, struct timer *timer, int64_t due_ns)
{
    if (timer->armed && timer->due_ns == due_ns)
        return;
    if (timer->armed)
        RB_REMOVE(timers, &loop->timers, timer);
    timer->due_ns = due_ns;
    timer->armed = due_ns != NEVER;
    if (timer->armed)
        RB_INSERT(timers, &loop->timers, timer);
}

void timer_advance(struct loop *loop, struct timer *timer, int64_t due_ns)
{
    if (!timer->armed || due_ns < timer->due_ns)
        timer_set(loop, timer, due_ns);
}

void loop_defer(struct loop *loop, struct loop_call *call)
{
    if (!call->prev)
        DL_APPEND(loop->deferred, call);
}

void loop_cancel_deferred(struct loop *loop, struct loop_call *call)
{
    if (!call->prev)
        return;
    DL_DELETE(loop->deferred, call);
    call->prev = NULL;
}

void loop_forget(struct loop *loop)
{
    if (!loop)
        return;
    while (!RB_EMPTY(&loop->timers))
        timer_set(loop, RB_ROOT(&loop->timers), NEVER);
    while (loop->deferred)
        loop_cancel_deferred(loop, loop->deferred);
}

void loop_post(struct loop *loop, struct loop_call *call)
{
    call->next = atomic_load(&loop->posted);
    while (!atomic_compare_exchange_weak(&loop->posted, &call->next, call))
        continue;
    if (atomic_load(&loop->asleep) && atomic_exchange(&loop->asleep, false))
        eventfd_write(loop->wake.fd, 1);
}

static void run_posted(struct loop *loop)
{
    struct loop_call *in_order = NULL, *call, *next;
    struct loop_call *newest = atomic_exchange(&loop->posted, NULL);
    LL_FOREACH_SAFE(newest, call, next) {
        LL_PREPEND(in_order, call);
    }
    LL_FOREACH_SAFE(in_order, call, next) {
        call->run(call);
    }
}

static void run_deferred(struct loop *loop)
{
    for (struct loop_call *call; (call = loop->deferred);) {
        loop_cancel_deferred(loop, call);
        call->run(call);
    }
}

static void run_timers(struct loop *loop)
{
    for (int fired = 0; fired < EVENTS_PER_TURN; fired++) {
        struct timer *timer = RB_MIN(timers, &loop->timers);
        if (!timer || timer->due_ns > loop->now_ns)
            return;
        timer_set(loop, timer, NEVER);
        timer->fire(timer);
    }
}

static bool collect_events(struct loop *loop, int timeout_ms)
{
    int count = epoll_wait(loop->epoll, loop->events, EVENTS_PER_TURN, timeout_ms);
    loop->event_count = MAX(count, 0);
    loop->now_ns = clock_now_ns();
    return count > 0 || atomic_load(&loop->posted);
}

static bool poll_until(struct loop *loop, int64_t due_ns)
{
    while (!collect_events(loop, 0))
        if (loop->now_ns >= due_ns || !polling_goes_on(&loop->polling, loop->now_ns))
            return false;
    return true;
}

static void wait_for_events(struct loop *loop)
{
    struct timer *first = RB_MIN(timers, &loop->timers);
    int64_t due_ns = first ? first->due_ns : NEVER;
    polling_begin(&loop->polling, loop->now_ns = clock_now_ns());
    if (!loop->polling.pays || !poll_until(loop, due_ns)) {
        atomic_store(&loop->asleep, true);
        bool posted = atomic_load(&loop->posted);
        collect_events(loop, posted ? 0 : clock_poll_timeout(due_ns, loop->now_ns));
        atomic_store(&loop->asleep, false);
    }
    polling_end(&loop->polling, loop->now_ns);
}

void loop_turn(struct loop *loop)
{
    run_deferred(loop);
    wait_for_events(loop);
    /* Completions go first, so that the requests behind them see the room they made. */
    run_posted(loop);
    for (int i = 0; i < loop->event_count; i++) {
        struct watch *watch = loop->events[i].data.ptr;
        if (watch)
            watch->ready(watch, loop->events[i].events);
    }
    loop->event_count = 0;
    run_timers(loop);
    run_deferred(loop);
}
