/* The daemon's event loop. Everything here belongs to the loop thread, except loop_post().
 * Watches, timers and calls are embedded in their owners, zeroed, with the callback filled in. */
#pragma once

#include <stdint.h>
#include <sys/epoll.h>

#include "common/clock.h"
#include "daemon/base/containers.h"

struct loop;

struct watch {
    void (*ready)(struct watch *watch, uint32_t events);
    int fd;
    bool added;
    uint32_t events;
};

struct timer {
    void (*fire)(struct timer *timer);
    int64_t due_ns;
    bool armed;
    RB_ENTRY(timer) node;
};

struct loop_call {
    void (*run)(struct loop_call *call);
    struct loop_call *prev, *next;
};

/* NULL, with errno set, if the kernel refuses. */
struct loop *loop_new(void);
void loop_free(struct loop *loop);
/* Waits for something to happen, and handles it. */
void loop_turn(struct loop *loop);
/* The time at which the loop last woke. */
int64_t loop_now(const struct loop *loop);

/* Adds the watch or changes its epoll events. Returns 0 or a negative errno. */
int loop_watch(struct loop *loop, struct watch *watch, uint32_t events);
/* Call before closing the descriptor. No event is delivered afterwards. */
void loop_unwatch(struct loop *loop, struct watch *watch);

/* Arms or moves the timer; NEVER disarms it. */
void timer_set(struct loop *loop, struct timer *timer, int64_t due_ns);
/* The same, but never later than it is due already. */
void timer_advance(struct loop *loop, struct timer *timer, int64_t due_ns);

/* Runs the call once before the loop next waits, however often it was deferred. */
void loop_defer(struct loop *loop, struct loop_call *call);
void loop_cancel_deferred(struct loop *loop, struct loop_call *call);
/* Drops every timer and deferred call, so that their owners can be freed in any order. Takes
 * NULL. */
void loop_forget(struct loop *loop);

/* From any thread: has the loop run the call. One thread's calls keep their order. */
void loop_post(struct loop *loop, struct loop_call *call);
