/* A named pool with its tasks. One that leaves the config stays here, without `config`. */
#pragma once

#include "daemon/observe/failing.h"
#include "daemon/registry/claims.h"
#include "daemon/registry/feed.h"
#include "daemon/registry/overrides.h"
#include "daemon/registry/pacing.h"
#include "daemon/registry/sizing.h"

struct executor_counters {
    uint64_t submitted, overflowed, caller_runs, deadlocks;
    uint64_t rejected; /* includes the next two */
    uint64_t rejected_shutdown, rejected_disk;
    int64_t latest_deadline_ms;            /* the DEADLINE of the latest submit that had one */
    uint64_t ended[TASK_STATES];           /* under TASK_DELAYED, the attempts that are retried */
    struct histogram queue_wait, run_time; /* of the attempts that have ended */
};

struct executor {
    char *name;
    struct registry *registry;
    const struct executor_config *config; /* or NULL */
    struct settings settings;             /* the last it had, with the sizes in force */
    struct tuning *tuning;                /* or NULL */
    bool listed;                          /* in the file */
    struct executor *overflow;
    struct crew *crew; /* NULL unless it is hosted, or was and still has tasks in memory */
    struct store_queue *queue;
    struct executor_counters counters;
    struct log_limit failure_log;
    struct failing failing;
    struct observed *observed; /* or NULL */

    struct sizing sizing;
    struct timer observation; /* for the autoscaler */

    /* An embedded one's. */
    struct instance *instances;
    uint32_t instance_count;
    struct figures *departed; /* the counts of those that have left; or NULL */
    uint64_t canary_changes;
    bool adopted; /* a service opened a name that the file lacks, and `config` is its type */
    bool was_adopted;
    uid_t adopted_for;

    struct loop_call tend;
    struct timer wake;

    struct task *tasks;       /* all its unfinished ones in memory */
    uint64_t transient_count; /* those that are not durable */
    uint64_t loaded_count;    /* those that the store counts as ready */
    uint64_t delayed_count;   /* transient ones, as are the next three */
    uint64_t behind_key_count;
    uint64_t parked_count, parked_bytes;
    uint64_t storing_count; /* submits on their way to the disk */
    uint64_t storing_unique_count;
    uint64_t unwritten_count; /* outcomes that the disk has refused so far */
    uint64_t kept_count;      /* outcomes kept in memory */
    struct task *blocked;     /* submits that wait for room */
    struct key_chain *keys;
    struct unique_key *unique_keys;
    struct feed feed;
    struct claims claims;
    struct sweep sweep;
    struct drain *drains;

    /* The scheduler's. */
    bool gated;
    bool outage_mended; /* the handler has started since it last failed to */
    uint32_t granted;   /* starts whose end the loop has yet to hear of */
    struct override pause;
    struct pacer pacer;
    struct circuit breaker;
    struct task *probed; /* failed as probes, and let others have a turn */
    uint32_t probed_count;
    struct circuit outage; /* the handler cannot start */
    struct blob *outage_reason;
    struct resource **uses; /* ends in NULL */
    uint32_t holding;       /* what it counts for in each of them */
    uint64_t in_line_since; /* the registry's `grants` at that time */
    struct executor *line_prev, *line_next;

    uint32_t waiting_parents; /* its running tasks that wait for others */
    uint32_t awaited_count;   /* waits by running tasks for its own */
    uint32_t stuck;           /* scratch for the deadlock search */

    UT_hash_handle hh;
};

struct executor *executor_find(const struct registry *registry, struct slice name);
/* Finds or adds one. */
struct executor *executor_named(struct registry *registry, const char *name);
/* One that the caller may use. Otherwise answers the request and returns NULL. */
struct executor *executor_for_request(struct registry *registry, struct request *request,
                                      struct slice name);
/* The same, but it also refuses an embedded executor. */
struct executor *executor_for_operation(struct registry *registry, struct request *request,
                                        struct slice name, const char *operation);
void executor_free(struct executor *executor);
void registry_sort_executors(struct registry *registry);

/* With NULL, it has left the config. */
void executor_configure(struct executor *executor, const struct executor_config *config);
void executor_adopt(struct executor *executor, const struct executor_config *type, uid_t user);
/* After its tuning has changed. `force` skips the governor's hold and steps. */
void executor_apply(struct executor *executor, bool force);
/* Its own, or else one of its instances'. */
struct pending executor_pending(const struct executor *executor);
void executor_keep_observing(struct executor *executor);
/* Has it catch up with any change before the loop next waits. */
void executor_touch(struct executor *executor);

bool executor_is_hosted(const struct executor *executor);
/* In the config, or with something left to show. */
bool executor_is_visible(const struct executor *executor);
bool executor_allows(const struct executor *executor, const struct caller *caller);
uint64_t executor_backlog(const struct executor *executor);
/* Its pool's, or the sum of its instances'; without the busy threads. */
void executor_figures(const struct executor *executor, struct figures *figures);
/* The tasks that the store counts as ready and that are not in memory. */
uint64_t executor_unloaded(const struct executor *executor);
/* Those of them that could start now. */
uint64_t executor_ready_on_disk(const struct executor *executor);
/* The tasks, in memory or not, that wait for nothing but a thread. */
uint64_t executor_lacking_threads(const struct executor *executor);

static inline struct executor *executor_of_queue(const struct store_queue *queue)
{
    return queue->user;
}

/* During a stop: cancels the tasks that are not durable and cannot start before it ends. */
void stop_cancel_hopeless(struct executor *executor);
/* Answers the DRAIN requests that have nothing more to wait for. */
void drains_review(struct executor *executor);
