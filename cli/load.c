/* executorctl load: finds the arrival rate at which an executor stops keeping up. */
#include "cli/load.h"

#include <math.h>

#include "cli/commands.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/report.h"
#include "common/clock.h"
#include "common/settings_table.h"
#include "daemon/base/memory.h"

#define DEFAULT_STEP_MS 10000
#define DEFAULT_BUDGET_MS 1000
#define LONGEST_TIME_MS (24 * HOUR / MILLISECOND)
#define MOST_TRIALS 20
#define LONGEST_CALIBRATION (2 * SECOND)
#define FEWEST_RUNS_PER_THREAD 10 /* for a sound run time, and for a sound step */

static const int percents[LOAD_STEPS] = {50, 80, 100, 120};

static double rate_limit_of(const json_t *executor)
{
    const char *text = text_field(json_object_get(executor, "settings"), "rate");
    struct setting_value rate;
    struct buffer error = {0};
    bool limited = setting_parse(&settings_table[SETTING_RATE], text, &rate, &error);
    buffer_free(&error);
    return limited && rate.number ? (double)rate.number * SECOND / (double)rate.period_ns
                                  : INFINITY;
}

static double mean_ms_of(const json_t *executor, const char *field, double otherwise)
{
    const json_t *mean = json_object_get(json_object_get(executor, field), "mean_ms");
    return mean ? json_number_value(mean) : otherwise;
}

static int refuse_unless_running(const struct load *load, const json_t *executor)
{
    const char *state = text_field(executor, "state"), *reason = text_field(executor, "reason");
    if (strcmp(text_field(executor, "handler"), "embedded") == 0)
        report("%s is embedded: only the services that open it can give it tasks", load->name);
    else if (strcmp(state, "running") != 0)
        report("%s is %s%s%s%s, so its tasks would only pile up", load->name,
               strcmp(state, "breaker_open") == 0 ? "behind an open breaker" : state,
               *reason ? " (" : "", reason, *reason ? ")" : "");
    else
        return 0;
    return EXIT_FAILED;
}

static void narrow_to_resource(struct load *load, const json_t *resource)
{
    const json_t *users = json_object_get(resource, "executors");
    for (size_t i = 0; i < json_array_size(users); i++)
        if (strcmp(json_string_value(json_array_get(users, i)) ?: "", load->name) == 0)
            load->threads = MIN(load->threads, (uint64_t)MAX(number_field(resource, "limit"), 1));
}

static int read_status(const struct load *load, const char *name, json_t **status)
{
    struct executor_bytes reply;
    return take_json(executor_status(load->run->client, name, &reply), &reply, status);
}

static int narrow_to_resources(struct load *load)
{
    json_t *daemon;
    int status = read_status(load, NULL, &daemon);
    const json_t *resources = json_object_get(daemon, "resources");
    for (size_t i = 0; i < json_array_size(resources); i++)
        narrow_to_resource(load, json_array_get(resources, i));
    json_decref(daemon);
    return status;
}

/* Reads the executor's status, and refuses one that would start no task. */
static int look(struct load *load)
{
    json_t *executor;
    int status = read_status(load, load->name, &executor) ?: refuse_unless_running(load, executor);
    if (!status) {
        load->durable = json_is_true(json_object_get(executor, "durable"));
        const char *reject = text_field(json_object_get(executor, "settings"), "reject");
        load->holds_callers =
            !load->durable && (strcmp(reject, "block") == 0 || strcmp(reject, "caller_runs") == 0);
        load->threads = number_field(executor, "max");
        load->queue = number_field(executor, "queue");
        load->overflowed = number_field(executor, "overflowed");
        load->core = number_field(executor, "core");
        load->runs.count = number_field(executor, "succeeded") + number_field(executor, "failed") +
                           number_field(executor, "retried");
        load->runs.mean_ms = mean_ms_of(executor, "run_time", 0);
        load->recent_run_ms = mean_ms_of(executor, "recent_run_time", NAN);
        load->rate_limit = rate_limit_of(executor);
        if (json_array_size(json_object_get(executor, "uses")))
            status = narrow_to_resources(load);
    }
    json_decref(executor);
    return status;
}

static int ask(const struct load *load)
{
    struct buffer question = {0};
    buffer_printf(&question, "This runs real tasks on %s for about ", load->name);
    describe_duration(&question, LOAD_STEPS * load->step_ms);
    buffer_append_string(&question, " and overloads it, so its other tasks may wait or be "
                                    "rejected. Go ahead?");
    int status = given(load->run, OPTION_YES) ? 0 : confirm(buffer_string(&question));
    buffer_free(&question);
    return status;
}

/* A thread's first task also pays for starting its worker, so those are left out. */
static int measure_run_time(struct load *load)
{
    double starts = load->rate_limit * LONGEST_CALIBRATION / SECOND;
    size_t cold = (size_t)fmin((double)MIN(load->core, load->threads), starts);
    int status = (cold > 1 ? load_try_tasks(load, cold) : 0) ?: look(load);
    struct load_runs warm = load->runs;
    int64_t end_ns = clock_now_ns() + LONGEST_CALIBRATION;
    for (int i = 0; i < MOST_TRIALS && clock_now_ns() < end_ns && !status && !interrupted(); i++)
        status = load_try_tasks(load, 1);
    status = status ?: look(load);
    load->run_ms = load_mean_between(warm, load->runs);
    return status;
}

/* One task shows that the payload works. More follow if the daemon has seen too few. */
static int calibrate(struct load *load)
{
    bool known = load->runs.count >= FEWEST_RUNS_PER_THREAD * load->threads;
    int status = load_try_tasks(load, 1);
    if (status || interrupted())
        return status;
    if (!known && !given(load->run, OPTION_CAPACITY))
        return measure_run_time(load);
    double mean_ms = isnan(load->recent_run_ms) ? load->runs.mean_ms : load->recent_run_ms;
    load->run_ms = fmax(mean_ms, SHORTEST_RUN_MS);
    return 0;
}

static int run_step(struct load *load)
{
    struct load_step *step = &load->steps[load->steps_done];
    uint64_t overflowed = load->overflowed;
    step->percent = percents[load->steps_done];
    step->rate = load->capacity * step->percent / 100;
    int status = load_run_step(load, step) ?: look(load);
    if (status || interrupted())
        return status;
    step->overflowed = load->overflowed - MIN(overflowed, load->overflowed);
    load->steps_done++;
    if (!given(load->run, OPTION_JSON))
        load_print_step(step);
    return 0;
}

static int run_steps(struct load *load)
{
    load->capacity = given(load->run, OPTION_CAPACITY)
                         ? (double)load->run->arguments.number[OPTION_CAPACITY]
                         : load_capacity(load->threads, load->run_ms, load->rate_limit);
    if ((double)load->step_ms < FEWEST_RUNS_PER_THREAD * load->run_ms)
        report("a step is short beside the run time; for sound figures use --step %.0fs",
               ceil(FEWEST_RUNS_PER_THREAD * load->run_ms / 1000));
    if (!given(load->run, OPTION_JSON))
        load_print_plan(load);
    int status = 0;
    while (load->steps_done < LOAD_STEPS && !status && !interrupted())
        status = run_step(load);
    return status;
}

static int64_t time_option(const struct invocation *run, enum option_id id, int64_t otherwise)
{
    return given(run, id) ? run->arguments.number[id] : otherwise;
}

int command_load(const struct invocation *run)
{
    struct load load = {
        .run = run,
        .name = run->arguments.words[0],
        .payload = slice_of(word_at(run, 1) ?: ""),
        .step_ms = time_option(run, OPTION_STEP, DEFAULT_STEP_MS),
        .budget_ms = time_option(run, OPTION_BUDGET, DEFAULT_BUDGET_MS),
    };
    if (given(run, OPTION_CAPACITY) && run->arguments.number[OPTION_CAPACITY] < 1)
        return report_usage("--capacity must be at least 1 task a second");
    if (MAX(load.step_ms, load.budget_ms) > LONGEST_TIME_MS)
        return report_usage("--step and --budget are at most 24h");
    int status = look(&load) ?: ask(&load);
    if (status)
        return status;
    interrupt_catch();
    status = calibrate(&load) ?: interrupted() ? 0 : run_steps(&load);
    if (!status && load.steps_done < LOAD_STEPS) {
        report("interrupted; the load's tasks have ended or been cancelled");
        return EXIT_FAILED;
    }
    if (!status)
        (given(run, OPTION_JSON) ? load_print_json : load_print_verdict)(&load);
    return status;
}
