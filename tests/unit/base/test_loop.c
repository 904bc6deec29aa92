#include <pthread.h>
#include <sys/eventfd.h>

#include "daemon/base/loop.h"
#include "tests/unit/common/testing.h"

#define POSTS 5000

static struct loop *loop;
static struct buffer trace;

struct probe {
    const char *name;
    struct timer timer;
    struct loop_call call;
    struct watch watch;
    struct probe *other;
};

static int set_up(UNUSED void **state)
{
    loop = loop_new();
    return loop ? 0 : -1;
}

static int tear_down(UNUSED void **state)
{
    loop_free(loop);
    buffer_free(&trace);
    return 0;
}

static void note_timer(struct timer *timer)
{
    buffer_append_string(&trace, CONTAINER_OF(timer, struct probe, timer)->name);
}

static void note_call(struct loop_call *call)
{
    buffer_append_string(&trace, CONTAINER_OF(call, struct probe, call)->name);
}

static void timers_fire_in_order_and_never_early(UNUSED void **state)
{
    struct probe a = {"a", .timer.fire = note_timer}, b = {"b", .timer.fire = note_timer},
                 c = {"c", .timer.fire = note_timer};
    int64_t start_ns = clock_now_ns();
    timer_set(loop, &a.timer, start_ns + HOUR);
    timer_advance(loop, &a.timer, start_ns + 5 * MILLISECOND);
    timer_set(loop, &b.timer, start_ns + MILLISECOND);
    timer_advance(loop, &b.timer, start_ns + HOUR);
    timer_set(loop, &c.timer, start_ns);
    timer_set(loop, &c.timer, NEVER);
    while (a.timer.armed)
        loop_turn(loop);
    assert_true(clock_now_ns() >= start_ns + 5 * MILLISECOND);
    assert_written(&trace, "ba");
}

static void a_deferred_call_runs_once_unless_cancelled(UNUSED void **state)
{
    struct probe a = {"a", .call.run = note_call}, b = {"b", .call.run = note_call},
                 posted = {"p", .call.run = note_call};
    loop_defer(loop, &a.call);
    loop_defer(loop, &b.call);
    loop_defer(loop, &a.call);
    loop_cancel_deferred(loop, &b.call);
    loop_post(loop, &posted.call);
    loop_turn(loop);
    assert_written(&trace, "ap");
}

static void unwatch_the_other(struct watch *watch, UNUSED uint32_t events)
{
    buffer_append_string(&trace, "ready");
    loop_unwatch(loop, &CONTAINER_OF(watch, struct probe, watch)->other->watch);
}

static void no_event_follows_unwatch(UNUSED void **state)
{
    struct probe probes[2];
    for (int i = 0; i < 2; i++) {
        probes[i] = (struct probe){.watch = {unwatch_the_other, eventfd(1, EFD_CLOEXEC)},
                                   .other = &probes[!i]};
        assert_int_equal(loop_watch(loop, &probes[i].watch, EPOLLIN), 0);
    }
    loop_turn(loop);
    assert_written(&trace, "ready");
    close(probes[0].watch.fd);
    close(probes[1].watch.fd);
}

static struct loop_call posts[POSTS];
static size_t posts_run;

static void count_post(struct loop_call *call)
{
    assert_ptr_equal(call, &posts[posts_run++]);
}

static void *post_all(UNUSED void *argument)
{
    for (size_t i = 0; i < POSTS; i++) {
        posts[i].run = count_post;
        loop_post(loop, &posts[i]);
    }
    return NULL;
}

static void posts_wake_the_loop_and_keep_their_order(UNUSED void **state)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, post_all, NULL), 0);
    while (posts_run < POSTS)
        loop_turn(loop);
    pthread_join(thread, NULL);
}

#define loop_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        loop_test(timers_fire_in_order_and_never_early),
        loop_test(a_deferred_call_runs_once_unless_cancelled),
        loop_test(no_event_follows_unwatch),
        loop_test(posts_wake_the_loop_and_keep_their_order),
    };
    alarm(60); /* a lost wake-up would hang */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
