#include "daemon/registry/growth.h"

#include <math.h>

#include "common/macros.h"

#define TASKS_REMEMBERED 100.0
#define TASKS_TO_PROBE 600.0 /* a small increase shows only in many tasks */
#define LARGEST_SAMPLE 2400.0
#define TASKS_TO_COMPARE 40.0
#define TASKS_TO_JUDGE 8.0
#define SECOND_PROBE_S 300.0
#define CALM_S 300.0 /* a pool that keeps up for this long is forgiven its stalls */

static uint32_t step_from(uint32_t threads, enum growth_pace pace)
{
    static const struct {
        double factor, least;
    } steps[] = {
        [GROWTH_BOLD] = {2.5, 6},
        [GROWTH_CAREFUL] = {1.5, 2},
        [GROWTH_PROBING] = {1.25, 1},
    };
    return ceil(fmax(threads * steps[pace].factor, threads + steps[pace].least));
}

/* Older tasks fade from the sample once it holds `most`. */
static void add_sample(struct growth_sample *sample, const struct growth_sample *part, double most)
{
    double weight = fading(sample->finished, part->finished, most);
    sample->seconds = sample->seconds * weight + part->seconds;
    sample->busy_s = sample->busy_s * weight + part->busy_s;
    sample->finished = sample->finished * weight + part->finished;
    sample->succeeded = sample->succeeded * weight + part->succeeded;
}

/* The logarithm of thread-time per success, finite even without either. */
static double log_cost(const struct growth_sample *sample)
{
    return log((sample->busy_s + 1e-9) / (sample->succeeded + 0.5));
}

static double log_throughput(const struct growth_sample *sample)
{
    return log((sample->succeeded + 0.5) / (sample->seconds + 1e-9));
}

/* The standard deviation that chance gives a difference of those logarithms. */
static double noise(const struct growth *growth)
{
    return sqrt(1.0 / (growth->before.succeeded + 1) + 1 / (growth->recent.succeeded + 1));
}

static bool is_slower(const struct interval *interval, const struct growth_sample *usual)
{
    double expected = interval->busy_s / exp(log_cost(usual));
    return usual->succeeded > 0 && interval->succeeded < 0.85 * expected - 2 * sqrt(expected);
}

static bool is_failing(const struct growth *growth)
{
    return growth->recent.succeeded < growth->recent.finished / 10;
}

static void set_free(struct growth *growth, enum growth_pace pace)
{
    growth->phase = GROWTH_FREE;
    growth->pace = pace;
}

static void stall(struct growth *growth)
{
    growth->phase = GROWTH_STALLED;
    growth->stalls++;
    growth->stalled_s = growth->calm_s = 0;
    growth->before = growth->recent;
    growth->recent = (struct growth_sample){0};
}

static void pass_trial(struct growth *growth, bool clearly)
{
    if (!clearly || growth->pace == GROWTH_PROBING) {
        set_free(growth, GROWTH_CAREFUL);
        return;
    }
    set_free(growth, GROWTH_BOLD);
    growth->stalls = 0;
    /* The cost has not changed, so the next trial can rest on both samples. */
    add_sample(&growth->recent, &growth->before, INFINITY);
}

/* Threads that help leave the cost alone. Where something else is the limit, it rises in step with
 * their number. A verdict needs figures that are nearer to the one and rule out the other. */
static void judge_trial(struct growth *growth, const struct interval *interval, uint32_t threads)
{
    const struct growth_sample *before = &growth->before, *recent = &growth->recent;
    if (recent->finished < TASKS_TO_JUDGE)
        return;
    double added = log((recent->busy_s / recent->seconds + 1e-9) / (growth->busy_before + 1e-9));
    double lost = log_cost(recent) - log_cost(before), chance = noise(growth);
    bool enough = recent->finished >= MIN(3 * before->finished, LARGEST_SAMPLE - 1);
    bool last_word = enough && (growth->stalls || before->finished >= TASKS_REMEMBERED - 1);
    double to_pass = last_word ? 0 : (growth->stalls ? 3 : 1.5) * chance;
    double to_stall = last_word ? 0 : (interval->behind ? 2.5 : 3.5) * chance;

    if (added < 0.1 && before->succeeded > 0) {
        /* They are spare, and do no harm. The trial stays open, to catch a slow rise in cost. */
        if (!growth->slowing && (!interval->behind || enough))
            growth->threads_before = threads;
    } else if (before->succeeded > 0 && lost < fmin(added / 2, added - to_pass)) {
        pass_trial(growth, lost < added / 8 + chance);
    } else if (before->succeeded >= TASKS_TO_COMPARE && lost > fmax(added / 2, to_stall)) {
        if (interval->behind || growth->stalls || added > 0.3)
            stall(growth);
    } else if (enough && interval->behind) {
        pass_trial(growth, false); /* too little came before to compare with */
    }
}

/* The threads that were too many show it when the limit lifts. Probes catch the rest: the first
 * at once, in case tasks happened to slow down during the trial. They then become rare, since a
 * busy pool keeps every thread that a probe adds. */
static void review_stall(struct growth *growth, const struct interval *interval)
{
    growth->stalled_s += interval->seconds;
    double gained = log_throughput(&growth->recent) - log_throughput(&growth->before);
    double pause_s = growth->stalls > 1 ? SECOND_PROBE_S * pow(4, growth->stalls - 2) : 0;
    bool measured = growth->recent.finished >= TASKS_TO_PROBE || growth->stalled_s > SECOND_PROBE_S;
    if (growth->recent.finished >= TASKS_TO_COMPARE && gained > 0.15 + 2.5 * noise(growth)) {
        growth->stalls--;
        set_free(growth, GROWTH_CAREFUL);
    } else if (growth->stalled_s >= pause_s && measured) {
        set_free(growth, GROWTH_PROBING);
    } else if (measured &&
               growth->before.finished < MIN(growth->recent.finished, TASKS_TO_PROBE) / 2) {
        growth->before = growth->recent; /* a better measure of the same throughput */
    }
}

void growth_observe(struct growth *growth, const struct interval *interval, uint32_t threads)
{
    growth->busy_latest = interval->busy_s / interval->seconds;
    growth->calm_s = interval->behind ? 0 : growth->calm_s + interval->seconds;
    if (growth->stalls && growth->calm_s >= CALM_S)
        growth_reset(growth);
    bool settled = growth->unsettled_s < interval->seconds / 4;
    growth->unsettled_s = fmax(growth->unsettled_s - interval->seconds, 0);
    if (!settled || interval->busy_s + interval->finished == 0)
        return;
    growth->slowing =
        is_slower(interval, growth->phase == GROWTH_ON_TRIAL ? &growth->before : &growth->recent);
    bool brief = growth->phase == GROWTH_FREE && growth->pace == GROWTH_BOLD;
    struct growth_sample latest = {interval->seconds, interval->busy_s, interval->finished,
                                   interval->succeeded};
    add_sample(&growth->recent, &latest, brief ? TASKS_REMEMBERED : LARGEST_SAMPLE);
    if (is_failing(growth))
        growth_reset(growth); /* failures stop growth by themselves, for as long as they last */
    else if (growth->phase == GROWTH_ON_TRIAL)
        judge_trial(growth, interval, threads);
    else if (growth->phase == GROWTH_STALLED)
        review_stall(growth, interval);
}

uint32_t growth_limit(const struct growth *growth, uint32_t threads, const char **why)
{
    if (is_failing(growth)) {
        *why = "nearly all tasks fail";
        return 0;
    }
    if (growth->phase == GROWTH_STALLED) {
        *why = "more threads have stopped helping";
        return 0;
    }
    *why = "checking that more threads help";
    return step_from(growth->phase == GROWTH_ON_TRIAL ? growth->threads_before : threads,
                     MAX(growth->pace, growth->slowing ? GROWTH_CAREFUL : GROWTH_BOLD));
}

void growth_increased(struct growth *growth, uint32_t from, uint32_t to, double run_s)
{
    bool outdated = growth->slowing && growth->recent.finished > TASKS_REMEMBERED;
    if (growth->phase == GROWTH_FREE) {
        growth->phase = GROWTH_ON_TRIAL;
        growth->before = growth->recent;
        growth->busy_before = growth->busy_latest;
        growth->threads_before = from;
    } else if (to < from + from / 4 && !outdated) {
        return;
    }
    growth->recent = (struct growth_sample){0};
    growth->unsettled_s = run_s;
}

void growth_reset(struct growth *growth)
{
    *growth = (struct growth){.recent = growth->recent};
}
