#include "daemon/observe/diagnosis.h"

#include <ctype.h>
#include <math.h>

#include "daemon/base/memory.h"
#include "daemon/observe/phrases.h"

#define LATELY_SECONDS 10
#define MOST_THREADS_ADVISED 10000

/* Each rule gives its finding, or one without a kind. */
typedef struct finding rule(const struct patient *patient, const struct symptoms *symptoms);

#define NOTHING ((struct finding){0})
#define TUNE(patient, format, ...)                                                                 \
    format_string("executorctl tune %s " format, (patient)->name, ##__VA_ARGS__)

static uintmax_t lately(const struct patient *patient, enum event event)
{
    return trace_span(patient->trace, patient->second, LATELY_SECONDS).events[event];
}

static double oldest_s(const struct patient *patient)
{
    return (double)patient->figures->oldest_wait_ns / SECOND;
}

static enum severity worse_if_refusing(const struct patient *patient, enum severity severity)
{
    return lately(patient, EVENT_REJECTION) ? severity - 1 : severity;
}

static bool is_strained(const struct patient *patient, const struct symptoms *symptoms)
{
    return symptoms->backed_up || seconds_with_event(patient, EVENT_REJECTION, RATE_SECONDS) > 0;
}

/* Frees `detail`. */
static char *queue_and(const struct patient *patient, char *detail)
{
    struct buffer text = {0};
    if (patient->levels.waiting)
        buffer_printf(&text, "%u waiting, the oldest for %s. ", patient->levels.waiting,
                      DURATION(oldest_s(patient)));
    if (lately(patient, EVENT_REJECTION))
        buffer_printf(&text, "%ju rejected or discarded in the last %ds. ",
                      lately(patient, EVENT_REJECTION), LATELY_SECONDS);
    char *evidence = format_string("%s%s", buffer_string(&text), detail);
    buffer_free(&text);
    free(detail);
    return evidence;
}

#define QUEUE_AND(patient, ...) queue_and(patient, format_string(__VA_ARGS__))

/* Enough for the arrivals, with a quarter to spare. */
static uint32_t threads_needed(const struct patient *patient, const struct symptoms *symptoms)
{
    double needed = ceil(symptoms->arrivals * symptoms->run_s * 1.25);
    return (uint32_t)fmax(fmin(needed, MOST_THREADS_ADVISED), patient->levels.max + 1.0);
}

static char *tune_threads(const struct patient *patient, uint32_t threads)
{
    if (patient->settings->pool.grow_after_ns != POOL_GROW_ON_FULL_QUEUE)
        return TUNE(patient, "max=%u", threads);
    return TUNE(patient, "core=%u max=%u", threads, threads);
}

static struct finding removed(const struct patient *patient, UNUSED const struct symptoms *symptoms)
{
    if (!patient->removed || patient->levels.backlog == 0)
        return NOTHING;
    return (struct finding){
        "removed", SEVERITY_WARNING, "It is not in the config, so its stored tasks cannot run here",
        format_string("Stored and unfinished: %u.", patient->levels.backlog),
        .advice = format_string(
            "Unless another host runs them, put %s in the config, or purge its tasks.",
            patient->name)};
}

static struct finding paused(const struct patient *patient, const struct symptoms *symptoms)
{
    if (!patient->paused || !is_strained(patient, symptoms))
        return NOTHING;
    return (struct finding){"paused",
                            worse_if_refusing(patient, SEVERITY_WARNING),
                            "It is paused",
                            QUEUE_AND(patient, "An operator has paused it."),
                            format_string("Resume it once the reason for the pause is gone."),
                            format_string("executorctl resume %s", patient->name)};
}

static struct finding handler_down(const struct patient *patient,
                                   UNUSED const struct symptoms *symptoms)
{
    if (patient->outage)
        return (struct finding){"handler_down", SEVERITY_CRITICAL, "The handler cannot start",
                                QUEUE_AND(patient, "%.500s", patient->outage),
                                .advice =
                                    format_string("Mend the handler. The daemon keeps trying it.")};
    if (!patient->breaker_open)
        return NOTHING;
    return (struct finding){
        "breaker_open",
        SEVERITY_CRITICAL,
        "The breaker is open, so only probes start",
        QUEUE_AND(patient, "%u attempts failed in a row.", patient->settings->breaker.failures),
        format_string("Mend what the tasks' errors name. The first success closes the breaker."),
        format_string("executorctl tasks %s", patient->name)};
}

static struct finding attempts_failing(const struct patient *patient,
                                       UNUSED const struct symptoms *symptoms)
{
    if (!patient->failing)
        return NOTHING;
    return (struct finding){
        "attempts_failing",
        SEVERITY_WARNING,
        "Its attempts are failing",
        QUEUE_AND(patient, "%c%s", toupper(*patient->failing), patient->failing + 1),
        format_string("Mend what the error names, in the handler or the config."),
        format_string("executorctl tasks %s", patient->name)};
}

static struct finding hung_tasks(const struct patient *patient, const struct symptoms *symptoms)
{
    if (symptoms->hung == 0)
        return NOTHING;
    const struct histogram *runs = &patient->figures->run_time;
    double p99_s = (double)histogram_quantile(runs, 0.99) / SECOND;
    char *usual = runs->count ? format_string("99%% of tasks end within %s", DURATION(p99_s))
                              : format_string("no task has ended yet");
    struct finding finding = {
        "hung_tasks", symptoms->workers == 0 && runs->count ? SEVERITY_CRITICAL : SEVERITY_WARNING,
        runs->count ? "Tasks have hung, and hold their threads" : "Tasks may have hung",
        .evidence = QUEUE_AND(
            patient, "Busy threads that have had one task for up to %s: %u of %u; %s.",
            DURATION(symptoms->longest_s), symptoms->hung, patient->levels.active, usual)};
    free(usual);
    finding.advice =
        patient->embedded
            ? format_string("See where thread %d is stuck, and give that call a timeout.",
                            patient->longest_thread)
            : format_string("See where they are stuck with `executorctl running %s`, and stop the "
                            "oldest with `executorctl cancel %ju`. A timeout ends later ones.",
                            patient->name, (uintmax_t)patient->longest_task);
    finding.command = patient->embedded || runs->count == 0
                          ? format_string("executorctl running %s", patient->name)
                          : TUNE(patient, "timeout=%s", DURATION(fmax(10 * p99_s, 1)));
    return finding;
}

static bool parents_hold_threads(const struct patient *patient, const struct symptoms *symptoms)
{
    uint64_t parents = patient->figures->waiting_on_own;
    return symptoms->backed_up && parents > 0 && 2 * parents >= patient->levels.active;
}

static struct finding parents_waiting(const struct patient *patient,
                                      const struct symptoms *symptoms)
{
    uintmax_t deadlocks = trace_span(patient->trace, patient->second, 60).events[EVENT_DEADLOCK];
    if (deadlocks == 0 && !parents_hold_threads(patient, symptoms))
        return NOTHING;
    return (struct finding){
        "parents_waiting",
        deadlocks ? SEVERITY_CRITICAL : SEVERITY_WARNING,
        "Tasks hold threads while they wait for other tasks",
        QUEUE_AND(
            patient,
            "Busy threads that wait for another task: %ju of %u. Waits refused with DEADLOCK in "
            "the last minute: %ju.",
            (uintmax_t)patient->figures->waiting_on_own, patient->levels.active, deadlocks),
        format_string("Give the children an executor of their own, with enough threads. More "
                      "threads here help only until parents fill those too."),
        tune_threads(patient, 2 * patient->levels.max)};
}

static struct finding resource_exhausted(const struct patient *patient,
                                         const struct symptoms *symptoms)
{
    const char *name = patient->resource.name;
    uint32_t limit = patient->resource.limit;
    if (!name || patient->resource.room > 0 || !is_strained(patient, symptoms) ||
        patient->levels.active >= patient->levels.max)
        return NOTHING;
    return (struct finding){
        "resource_exhausted",
        worse_if_refusing(patient, SEVERITY_WARNING),
        "A resource is used up, so more threads would not help",
        QUEUE_AND(patient, "%s is at its limit of %u, with only %u of up to %s busy.", name, limit,
                  patient->levels.active, THREADS(patient->levels.max)),
        limit == 0
            ? format_string("Lift the limit of 0 on %s once the reason for it is gone.", name)
            : format_string("Raise the limit of %s if it can take more, or hold it for less time.",
                            name),
        limit < patient->resource.configured
            ? format_string("executorctl limit %s reset", name)
            : format_string("executorctl limit %s %u --for 1h", name, 2 * limit)};
}

static struct finding rate_limited(const struct patient *patient, const struct symptoms *symptoms)
{
    double rate = rate_limit_of(patient);
    if (isinf(rate) || !is_strained(patient, symptoms) ||
        patient->levels.active >= MAX(patient->levels.core, MAX(patient->levels.threads, 1)))
        return NOTHING;
    return (struct finding){
        "rate_limited",
        worse_if_refusing(patient, isinf(symptoms->drain_s) ? SEVERITY_WARNING : SEVERITY_INFO),
        "Tasks wait for `rate`, so more threads would not help",
        QUEUE_AND(patient, "`rate` allows %s starts a second, and %s tasks arrive.", NUMBER(rate),
                  NUMBER(symptoms->arrivals)),
        format_string("Raise `rate` if what it protects can take more."),
        TUNE(patient, "rate=%.0f/s", ceil(fmax(2 * rate, 1.25 * symptoms->arrivals)))};
}

static struct finding too_many_threads(const struct patient *patient,
                                       UNUSED const struct symptoms *symptoms)
{
    uint32_t wanting = patient->cpu_type ? patient->levels.active : patient->runnable;
    uint32_t before = trace_at(patient->trace, patient->second).levels.active;
    if (MIN(wanting, before) < crowd_for(patient->cpus))
        return NOTHING;
    return (struct finding){
        "too_many_threads",
        SEVERITY_WARNING,
        "It has far more threads than the CPUs can serve",
        QUEUE_AND(patient, "%u of %u threads want a CPU, and N is %u.", wanting,
                  patient->levels.threads, patient->cpus),
        format_string("Fewer threads finish as many tasks, and each task sooner."),
        TUNE(patient, "core=N+1 max=N+1")};
}

static struct finding slow_downstream(const struct patient *patient,
                                      const struct symptoms *symptoms)
{
    struct slowdown slowdown =
        is_strained(patient, symptoms) ? slowdown_of(patient, symptoms) : (struct slowdown){0};
    if (slowdown.earlier_run_s == 0)
        return NOTHING;
    struct finding finding = {
        "slow_downstream", worse_if_refusing(patient, SEVERITY_WARNING),
        "What the tasks depend on has become slow",
        .advice = format_string("Look at the database, service or disk that the tasks use. If it "
                                "is overloaded, more threads would not help.")};
    if (!slowdown.earlier_active) {
        finding.evidence = QUEUE_AND(patient, "A task now takes %s; it used to take %s.",
                                     DURATION(symptoms->run_s), DURATION(slowdown.earlier_run_s));
        finding.command = format_string("executorctl running %s", patient->name);
        return finding;
    }
    finding.summary = "What the tasks depend on is at its limit, so more threads have not helped";
    finding.evidence = QUEUE_AND(
        patient, "%s can finish %s tasks a second at %s each; %u finished %s at %s each.",
        THREADS(patient->levels.active), NUMBER(symptoms->capacity), DURATION(symptoms->run_s),
        slowdown.earlier_active, NUMBER(slowdown.earlier_rate), DURATION(slowdown.earlier_run_s));
    finding.command = TUNE(patient, "max=%u", slowdown.earlier_active);
    return finding;
}

static struct finding max_never_reached(const struct patient *patient,
                                        const struct symptoms *symptoms)
{
    const struct pool_settings *pool = &patient->settings->pool;
    const struct levels *levels = &patient->levels;
    if (!symptoms->backed_up || levels->threads >= levels->max || levels->waiting > pool->queue ||
        levels->threads < levels->core || pool->grow_after_ns != POOL_GROW_ON_FULL_QUEUE)
        return NOTHING;
    return (struct finding){
        "max_never_reached",
        SEVERITY_WARNING,
        "It never grows to max, because its queue never fills",
        QUEUE_AND(patient,
                  "It has %s of a possible %u, and adds one only when all %ju places in "
                  "the queue are taken.",
                  THREADS(levels->threads), levels->max, (uintmax_t)pool->queue),
        format_string("Set grow_after, so that it adds threads as soon as tasks have to wait."),
        TUNE(patient, "grow_after=100ms")};
}

static char *load_evidence(const struct patient *patient, const struct symptoms *symptoms)
{
    if (symptoms->run_s == 0)
        return QUEUE_AND(patient, "%s tasks a second keep arriving, and none has ended yet.",
                         NUMBER(symptoms->arrivals));
    return QUEUE_AND(patient, "%s tasks a second keep arriving; %s at %s a task can finish %s.",
                     NUMBER(symptoms->arrivals), THREADS(symptoms->workers),
                     DURATION(symptoms->run_s), NUMBER(symptoms->capacity));
}

static struct finding overload(const struct patient *patient, const struct symptoms *symptoms)
{
    if (!is_strained(patient, symptoms) || symptoms->arrivals == 0 ||
        symptoms->arrivals < NEARLY * symptoms->capacity)
        return NOTHING;
    return (struct finding){
        "overload",
        worse_if_refusing(patient, SEVERITY_WARNING),
        "Tasks keep arriving too fast for it to catch up",
        load_evidence(patient, symptoms),
        format_string("Add threads if the CPUs and what the tasks use have room, or send fewer "
                      "tasks. A longer queue would only make them wait longer."),
        tune_threads(patient, threads_needed(patient, symptoms))};
}

static struct finding burst(const struct patient *patient, const struct symptoms *symptoms)
{
    uintmax_t refused = lately(patient, EVENT_REJECTION);
    if (!is_strained(patient, symptoms) || symptoms->too_early ||
        (symptoms->run_s == 0 && !refused))
        return NOTHING;
    struct finding finding = {"burst", worse_if_refusing(patient, SEVERITY_INFO),
                              "A burst of tasks has come, and will pass",
                              .evidence = load_evidence(patient, symptoms)};
    if (!refused) {
        finding.advice = format_string("Nothing needs to change: it clears in about %s.",
                                       DURATION(symptoms->drain_s));
        return finding;
    }
    const struct settings *settings = patient->settings;
    bool stored = settings->durable && !patient->embedded;
    finding.advice = format_string("Make room for such bursts, if their tasks can wait.");
    finding.command = TUNE(patient, "%s=%ju", stored ? "backlog" : "queue",
                           (stored ? settings->backlog : settings->pool.queue) + refused);
    return finding;
}

static struct finding caller_runs(const struct patient *patient, const struct symptoms *symptoms)
{
    uintmax_t paid = lately(patient, EVENT_CALLER_RUN), arrived = lately(patient, EVENT_ARRIVAL);
    if (paid == 0 || 100 * paid < arrived)
        return NOTHING;
    return (struct finding){
        "caller_runs",
        SEVERITY_WARNING,
        "It is full, and caller_runs is slowing its callers",
        format_string("%ju of the %ju submits in the last %ds held their caller for a whole task.",
                      paid, MAX(arrived, paid), LATELY_SECONDS),
        format_string("If callers must not wait, have them told BUSY at once, or add threads."),
        symptoms->run_s > 0 && !patient->cpu_type
            ? tune_threads(patient, threads_needed(patient, symptoms))
            : TUNE(patient, "reject=abort")};
}

static struct finding queue_too_long(const struct patient *patient, const struct symptoms *symptoms)
{
    const struct settings *settings = patient->settings;
    bool stored = settings->durable && !patient->embedded;
    bool for_all = !stored && settings->queue_timeout_ns != NEVER;
    double deadline_s =
        (double)(for_all ? settings->queue_timeout_ns : patient->deadline_ns) / SECOND;
    double usable = floor(symptoms->capacity * deadline_s);
    uintmax_t limit = stored ? settings->backlog : settings->pool.queue;
    uintmax_t expired = lately(patient, EVENT_EXPIRY);
    bool too_late = expired ? seconds_with_queue(patient, 1) || expired > patient->levels.max
                            : for_all && symptoms->backed_up && patient->levels.waiting > usable;
    if (!too_late || deadline_s == 0 || symptoms->capacity == 0 || (double)limit <= usable)
        return NOTHING;
    return (struct finding){
        "queue_too_long",
        SEVERITY_WARNING,
        "Its queue is longer than the deadline can use",
        format_string("At %s tasks a second, only %.0f can start within the %s of %s, but %ju may "
                      "wait. Expired in the last %ds: %ju.",
                      NUMBER(symptoms->capacity), usable, for_all ? "queue_timeout" : "deadline",
                      DURATION(deadline_s), limit, LATELY_SECONDS, expired),
        format_string("Shorten it, so that callers hear BUSY at once and do not wait in vain."),
        TUNE(patient, "%s=%.0f", stored ? "backlog" : "queue",
             stored ? usable + patient->levels.max : usable)};
}

static struct finding key_held(const struct patient *patient,
                               UNUSED const struct symptoms *symptoms)
{
    if (patient->held_keys == 0)
        return NOTHING;
    return (struct finding){
        "key_held",
        patient->behind_key ? SEVERITY_WARNING : SEVERITY_INFO,
        "A failed task holds up its key",
        format_string("Keys held by a failed task: %ju. Tasks that wait for a key: %ju.",
                      (uintmax_t)patient->held_keys, (uintmax_t)patient->behind_key),
        format_string("Read the errors with `executorctl tasks %s --state failed`, then retry, "
                      "cancel or purge those tasks.",
                      patient->name),
        format_string("executorctl retry --all --executor %s", patient->name)};
}

static struct finding resize_held(const struct patient *patient, const struct symptoms *symptoms)
{
    if (!patient->pending.reason)
        return NOTHING;
    return (struct finding){
        "resize_held",
        symptoms->backed_up ? SEVERITY_WARNING : SEVERITY_INFO,
        "A resize is being held",
        format_string("It has core %u, max %u, and core %u, max %u is asked for: %s.",
                      patient->levels.core, patient->levels.max, patient->pending.core,
                      patient->pending.max, patient->pending.reason),
        format_string("Wait %s, or force it.", DURATION((double)patient->pending.in_ns / SECOND)),
        TUNE(patient, "--force")};
}

static bool apply(rule *check, const struct patient *patient, struct diagnosis *diagnosis)
{
    struct finding finding = check(patient, &diagnosis->symptoms);
    if (finding.kind)
        diagnosis->findings[diagnosis->count++] = finding;
    return finding.kind;
}

/* Gives one explanation, so that no two pieces of advice pull against each other. */
static void explain_queue(const struct patient *patient, struct diagnosis *diagnosis)
{
    static rule *const barriers[] = {
        removed,      paused,          handler_down, attempts_failing, resource_exhausted,
        rate_limited, too_many_threads};
    const struct symptoms *symptoms = &diagnosis->symptoms;
    for (size_t i = 0; i < COUNT_OF(barriers); i++)
        if (apply(barriers[i], patient, diagnosis))
            return;
    bool capped = apply(max_never_reached, patient, diagnosis);
    bool stuck = parents_hold_threads(patient, symptoms) ||
                 (symptoms->hung > 0 && symptoms->hung >= symptoms->workers);
    if (stuck || symptoms->halted || apply(slow_downstream, patient, diagnosis) || capped)
        return;
    if (!apply(overload, patient, diagnosis))
        apply(burst, patient, diagnosis);
}

void diagnose(const struct patient *patient, struct diagnosis *diagnosis)
{
    static rule *const others[] = {hung_tasks,     parents_waiting, caller_runs,
                                   queue_too_long, key_held,        resize_held};
    diagnosis->count = 0;
    diagnosis->symptoms = symptoms_of(patient);
    explain_queue(patient, diagnosis);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        apply(others[i], patient, diagnosis);
}

void diagnosis_clear(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->count; i++) {
        free(diagnosis->findings[i].evidence);
        free(diagnosis->findings[i].advice);
        free(diagnosis->findings[i].command);
    }
    diagnosis->count = 0;
}
