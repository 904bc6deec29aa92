/* What a pool's figures say about its load. Pure: all that is known is in `struct patient`. */
#pragma once

#include "common/figures.h"
#include "common/settings.h"
#include "daemon/observe/trace.h"

/* Arrivals at this share of the capacity leave no room to catch up. */
#define NEARLY 0.95

/* A hosted executor, or one instance of an embedded one. */
struct patient {
    const char *name;
    bool embedded;
    bool cpu_type;
    uint32_t cpus;
    const struct settings *settings; /* the sizes are those of `levels` */
    struct levels levels;
    const struct figures *figures;
    const struct trace *trace;
    uint32_t second; /* now, for the trace */

    /* The busy threads that wait for no other task. */
    const int64_t *runs_ns;
    size_t run_count;
    uint64_t longest_task; /* or 0 */
    int32_t longest_thread;
    uint32_t runnable; /* how many want a CPU at this moment, if that was looked up */

    int64_t deadline_ns; /* that the latest task to have one was given; or 0 */
    uint64_t held_keys, behind_key;
    bool removed, paused, breaker_open;
    const char *outage;  /* why the handler cannot start, or NULL */
    const char *failing; /* from failing_describe() */

    /* The one with the least room. */
    struct {
        const char *name; /* or NULL */
        uint32_t limit, configured, room;
    } resource;

    struct {
        const char *reason; /* or NULL */
        uint32_t core, max;
        int64_t in_ns;
    } pending;
};

struct symptoms {
    bool backed_up;   /* tasks wait much longer than they run */
    bool halted;      /* nothing starts, however many threads there are */
    uint32_t hung;    /* threads */
    double longest_s; /* of the running tasks */
    double run_s;     /* the recent mean; 0 if no task has ever ended */
    uint32_t workers; /* threads that can serve the queue */
    double capacity;  /* tasks a second; 0 if there is none, or it is unknown */
    double arrivals;  /* a second, not counting a passing burst */
    bool too_early;   /* they are pouring in, and it has not been long enough to tell which */
    double drain_s;   /* INFINITY for never */
};

struct symptoms symptoms_of(const struct patient *patient);

/* Tasks have become much slower, or more threads have finished no more of them. */
struct slowdown {
    double earlier_run_s;    /* 0 if neither has happened */
    uint32_t earlier_active; /* 0 unless it is the second */
    double earlier_rate;
};

struct slowdown slowdown_of(const struct patient *patient, const struct symptoms *symptoms);

/* For how many seconds in a row tasks have been waiting, up to `most`. */
uint32_t seconds_with_queue(const struct patient *patient, uint32_t most);
/* In how many of the last `seconds` it happened. */
uint32_t seconds_with_event(const struct patient *patient, enum event event, uint32_t seconds);
/* Starts a second that `rate` allows, or INFINITY. */
double rate_limit_of(const struct patient *patient);

/* With this many threads or more that want a CPU, they mostly wait for each other. */
static inline uint32_t crowd_for(uint32_t cpus)
{
    return MAX(4 * cpus, 8);
}
