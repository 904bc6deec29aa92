#include "common/settings_table.h"

#include "common/settings.h"

#define MOST_THREADS 100000

#define FIELD(member) SETTING_FIELD(struct settings, member)
#define THREADS_FROM(lowest) .kind = VALUE_PER_CPU, .least = (lowest), .most = MOST_THREADS
#define COUNT_FROM(lowest) .kind = VALUE_COUNT, .least = (lowest), .most = LARGEST_COUNT
#define DURATION_FROM(lowest) .kind = VALUE_DURATION, .least = (lowest), .most = LONGEST_DURATION
#define SIZE_FROM(lowest) .kind = VALUE_SIZE, .least = (lowest), .most = LARGEST_SIZE
#define OR_WORD(text, number) .word = (text), .word_number = (number)
#define GROUP .kind = VALUE_GROUP, OR_WORD("none", 0)
#define STORAGE (SETTING_HOSTED_ONLY | SETTING_OF_STORAGE)

static const char *const orders[] = {
    [POOL_FIFO] = "fifo",
    [POOL_LIFO] = "lifo",
    [POOL_PRIORITY] = "priority",
    NULL,
};

static const char *const policies[] = {
    [POOL_ABORT] = "abort",     [POOL_CALLER_RUNS] = "caller_runs",
    [POOL_DISCARD] = "discard", [POOL_DISCARD_OLDEST] = "discard_oldest",
    [POOL_BLOCK] = "block",     NULL,
};

const struct setting settings_table[SETTING_IDS] = {
    [SETTING_CORE] = {"core", THREADS_FROM(0), FIELD(pool.core), .initial = "N",
                      .flags = SETTING_OF_POOL, .help = "Threads that stay when idle"},
    [SETTING_MAX] = {"max", THREADS_FROM(1), FIELD(pool.max), .initial = "1",
                     .flags = SETTING_OF_POOL, .help = "Most threads; unless stated, core"},
    [SETTING_KEEP_ALIVE] = {"keep_alive", DURATION_FROM(0), FIELD(pool.keep_alive_ns),
                            .initial = "60s", .flags = SETTING_OF_POOL,
                            .help = "How long a thread above core may idle"},
    [SETTING_CORE_TIMEOUT] = {"core_timeout", VALUE_BOOLEAN, FIELD(pool.core_timeout),
                              .initial = "false", .flags = SETTING_OF_POOL,
                              .help = "Whether keep_alive ends core threads too"},
    [SETTING_PRESTART] = {"prestart", VALUE_BOOLEAN, FIELD(pool.prestart), .initial = "false",
                          .flags = SETTING_OF_POOL,
                          .help = "Whether core threads start before any task comes"},
    [SETTING_QUEUE] = {"queue", VALUE_PER_CPU, .most = LARGEST_COUNT, FIELD(pool.queue),
                       .initial = "1000", .flags = SETTING_OF_POOL | SETTING_CAPACITY,
                       .help = "Most tasks that wait in memory"},
    [SETTING_QUEUE_BYTES] = {"queue_bytes", SIZE_FROM(0), FIELD(pool.queue_bytes),
                             .initial = "64MiB", .flags = SETTING_OF_POOL | SETTING_CAPACITY,
                             .help = "Most payload bytes that wait in memory"},
    [SETTING_ORDER] = {"order", VALUE_CHOICE, .choices = orders, FIELD(pool.order),
                       .initial = "fifo", .flags = SETTING_OF_POOL,
                       .help = "Which waiting task starts next"},
    [SETTING_GROW_AFTER] = {"grow_after", DURATION_FROM(0),
                            OR_WORD("queue_full", POOL_GROW_ON_FULL_QUEUE),
                            FIELD(pool.grow_after_ns), .initial = "queue_full",
                            .flags = SETTING_OF_POOL,
                            .help = "The wait after which the pool grows past core"},
    [SETTING_REJECT] = {"reject", VALUE_CHOICE, .choices = policies, FIELD(pool.reject),
                        .initial = "abort", .flags = SETTING_OF_POOL | SETTING_MEMORY_ONLY,
                        .help = "What becomes of a task that finds no room"},
    [SETTING_BLOCK_TIMEOUT] = {"block_timeout", DURATION_FROM(0), FIELD(pool.block_timeout_ns),
                               .initial = "10s", .flags = SETTING_OF_POOL,
                               .help = "How long reject: block waits for room"},
    [SETTING_DURABLE] = {"durable", VALUE_BOOLEAN, FIELD(durable), .initial = "true",
                         .flags = STORAGE, .help = "Whether every task is stored before it runs"},
    [SETTING_BACKLOG] = {"backlog", VALUE_COUNT, .least = 1, .most = 1000 * LARGEST_COUNT,
                         FIELD(backlog), .initial = "10000000", .flags = STORAGE | SETTING_CAPACITY,
                         .help = "Most durable tasks that are not finished"},
    [SETTING_BACKLOG_BYTES] = {"backlog_bytes", SIZE_FROM(1), FIELD(backlog_bytes),
                               .initial = "10GiB", .flags = STORAGE | SETTING_CAPACITY,
                               .help = "Most payload bytes in unfinished and failed durable tasks"},
    [SETTING_RETRY] = {"retry", GROUP, .initial = "true",
                       .example = "{attempts: 20, backoff: 1s, max_backoff: 1h}",
                       .help = "How failed attempts repeat"},
    [SETTING_RETRY_ATTEMPTS] = {"retry.attempts", COUNT_FROM(1), OR_WORD("forever", RETRY_FOREVER),
                                FIELD(retry.attempts), .initial = "20",
                                .help = "Most attempts, the first included"},
    [SETTING_RETRY_BACKOFF] = {"retry.backoff", DURATION_FROM(0), FIELD(retry.backoff_ns),
                               .initial = "1s", .help = "The first wait, which then doubles"},
    [SETTING_RETRY_MAX_BACKOFF] = {"retry.max_backoff", DURATION_FROM(0),
                                   FIELD(retry.max_backoff_ns), .initial = "1h",
                                   .help = "The longest wait between attempts"},
    /* No failures means no breaker, so the group shares that field. */
    [SETTING_BREAKER] = {"breaker", GROUP, FIELD(breaker.failures), .initial = "none",
                         .example = "{failures: 20, probe: 5s}",
                         .help = "Holds tasks back while the handler keeps failing"},
    [SETTING_BREAKER_FAILURES] = {"breaker.failures", COUNT_FROM(1), FIELD(breaker.failures),
                                  .initial = "20", .help = "Failures in a row that open it"},
    [SETTING_BREAKER_PROBE] = {"breaker.probe", DURATION_FROM(MILLISECOND), FIELD(breaker.probe_ns),
                               .initial = "5s", .help = "The wait between probes while it is open"},
    [SETTING_TIMEOUT] = {"timeout", DURATION_FROM(MILLISECOND), OR_WORD("none", NEVER),
                         FIELD(timeout_ns), .initial = "none", .help = "The longest attempt"},
    [SETTING_QUEUE_TIMEOUT] = {"queue_timeout", DURATION_FROM(MILLISECOND), OR_WORD("none", NEVER),
                               FIELD(queue_timeout_ns), .initial = "none",
                               .flags = SETTING_MEMORY_ONLY,
                               .help = "The longest wait before a task starts"},
    [SETTING_KILL_AFTER] = {"kill_after", DURATION_FROM(0), FIELD(kill_after_ns), .initial = "5s",
                            .help = "The time between SIGTERM and SIGKILL"},
    [SETTING_RATE] = {"rate", VALUE_RATE, .least = 1, .most = LARGEST_COUNT, OR_WORD("none", 0),
                      FIELD(rate), .initial = "none", .flags = SETTING_HOSTED_ONLY,
                      .help = "Most starts in a period"},
    [SETTING_KEEP] = {"keep", DURATION_FROM(0), FIELD(keep_ns), .initial = "24h", .flags = STORAGE,
                      .help = "How long finished durable tasks can be read"},
    [SETTING_KEEP_BYTES] = {"keep_bytes", SIZE_FROM(0), FIELD(keep_bytes), .initial = "1GiB",
                            .flags = STORAGE, .help = "Most bytes of finished durable tasks"},
    [SETTING_COOLDOWN] = {"cooldown", DURATION_FROM(0), FIELD(cooldown_ns), .initial = "30s",
                          .help = "How long a resize in the opposite direction is held"},
    [SETTING_MAX_STEP] = {"max_step", THREADS_FROM(1), OR_WORD("none", 0), FIELD(max_step),
                          .initial = "none", .help = "Most threads added or removed per cooldown"},
    [SETTING_AUTOSCALE] = {"autoscale", GROUP, FIELD(autoscale.on), .initial = "none",
                           .example = "{min: 2, target_wait: 50ms}",
                           .help = "Moves core between min and max to suit the load"},
    [SETTING_AUTOSCALE_MIN] = {"autoscale.min", THREADS_FROM(0), FIELD(autoscale.min),
                               .initial = "2", .help = "The lowest core, unless max is lower"},
    [SETTING_AUTOSCALE_TARGET_WAIT] = {"autoscale.target_wait", DURATION_FROM(MILLISECOND),
                                       FIELD(autoscale.target_wait_ns), .initial = "50ms",
                                       .help = "The wait that 95% of tasks should stay under"},
};

const char *settings_short_name(enum setting_id id)
{
    const char *dot = strchr(settings_table[id].name, '.');
    return dot ? dot + 1 : settings_table[id].name;
}

enum setting_id settings_group_of(enum setting_id id)
{
    if (!strchr(settings_table[id].name, '.'))
        return SETTING_IDS;
    while (settings_table[id].kind != VALUE_GROUP)
        id--;
    return id;
}

/* NULL if the setting is outside the group. */
static const char *name_within(enum setting_id group, enum setting_id id)
{
    if (group == SETTING_IDS)
        return settings_table[id].name;
    return settings_group_of(id) == group ? settings_short_name(id) : NULL;
}

enum setting_id settings_find(enum setting_id group, const char *name)
{
    for (enum setting_id id = 0; id < SETTING_IDS; id++) {
        const char *candidate = name_within(group, id);
        if (candidate && strcmp(candidate, name) == 0)
            return id;
    }
    return SETTING_IDS;
}

/* What other pools and queues call a setting. */
static const char *setting_meant_by(const char *typed)
{
    static const char *const sizes[] = {"threads", "workers", "concurrency", NULL};
    if (spelling_find(typed, sizes) >= 0)
        return "core or max";
    return spelling_matches(typed, "retries") ? "retry" : NULL;
}

void settings_suggest(enum setting_id group, struct suggestion *suggestion)
{
    const char *meant = group == SETTING_IDS ? setting_meant_by(suggestion->typed) : NULL;
    if (meant)
        *suggestion = (struct suggestion){.typed = suggestion->typed, .best = meant};
    for (enum setting_id id = 0; id < SETTING_IDS; id++) {
        const char *candidate = name_within(group, id);
        if (candidate)
            suggestion_offer(suggestion, candidate);
    }
}
