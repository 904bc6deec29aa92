/* What `executorctl load` prints. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "cli/load.h"
#include "cli/output.h"
#include "daemon/base/memory.h"

/* Three digits, or a whole number. Usable as the precision of %.*f. */
static int decimals(double number)
{
    return number >= 99.95 ? 0 : number >= 9.995 ? 1 : number >= 0.9995 ? 2 : 3;
}

#define NUMBER(number) decimals(number), (number)

static void print_time(int width, double ms)
{
    struct buffer text = {0};
    json_t *value = json_real(ms); /* NULL for NAN */
    describe_field(&text, "_ms", value);
    printf("%*s", width, buffer_string(&text));
    json_decref(value);
    buffer_free(&text);
}

void load_print_plan(const struct load *load)
{
    printf("Capacity: %.*f tasks/s", NUMBER(load->capacity));
    if (given(load->run, OPTION_CAPACITY)) {
        printf(", as given");
    } else if (load->capacity >= load->rate_limit) {
        printf(", which is its rate");
    } else {
        printf(", estimated from %" PRIu64 " at a time of ", load->threads);
        print_time(0, load->run_ms);
        printf(" each");
    }
    printf("\n\n%4s%9s%9s%10s%8s%8s%8s%9s%8s%7s\n", "LOAD", "IN/S", "DONE/S", "WAIT P50", "P95",
           "P99", "MAX", "REJECTED", "LEFT", "FAILED");
    fflush(stdout);
}

void load_print_step(const struct load_step *step)
{
    double throughput = load_throughput(step);
    printf("%3d%%%9.*f%9.*f", step->percent, NUMBER(step->rate), NUMBER(throughput));
    print_time(10, step->waits.p50_ms);
    print_time(8, step->waits.p95_ms);
    print_time(8, step->waits.p99_ms);
    print_time(8, step->waits.max_ms);
    printf(" %8" PRIu64 " %7" PRIu64 " %6" PRIu64 "\n", step->rejected + step->overflowed,
           step->unfinished + step->unsent, step->failed);
    fflush(stdout);
}

struct verdict {
    const struct load_step *knee; /* or NULL */
    double throughput;
    uint64_t queue;
    const char *setting; /* the one that bounds the wait */
    uint64_t value;
};

static struct verdict verdict_of(const struct load *load)
{
    size_t knee = load_knee(load->steps, load->steps_done, load->threads);
    double throughput = load_best_throughput(load->steps, load->steps_done);
    uint64_t queue = load_queue_for(throughput, load->budget_ms);
    /* A durable executor's tasks wait on disk, and its backlog counts the running ones too. */
    return (struct verdict){knee < load->steps_done ? &load->steps[knee] : NULL, throughput, queue,
                            load->durable ? "backlog" : "queue",
                            queue + (load->durable ? load->threads : 0)};
}

static void print_knee(const struct load *load, struct verdict verdict)
{
    const struct load_step *knee = verdict.knee;
    if (!knee) {
        printf("No knee: it kept up with every step. Try a higher --capacity.\n");
    } else if (knee == load->steps) {
        printf("The knee is below %d%% (%.*f tasks/s): it kept up with no step.\n"
               "Try --capacity %.0f.\n",
               knee->percent, NUMBER(knee->rate), fmax(verdict.throughput, 1));
    } else {
        printf("The knee is at %d%%: it kept up with %.*f tasks/s, and not with %.*f.\n",
               knee->percent, NUMBER(knee[-1].rate), NUMBER(knee->rate));
    }
    if (knee && knee->unsent)
        printf("Submits were answered too slowly to keep the rate: %" PRIu64 " were not sent.\n",
               knee->unsent);
}

void load_print_verdict(const struct load *load)
{
    struct verdict verdict = verdict_of(load);
    putchar('\n');
    print_knee(load, verdict);
    if (verdict.throughput == 0)
        return;
    printf("At %.*f tasks/s, a wait of ", NUMBER(verdict.throughput));
    print_time(0, (double)load->budget_ms);
    printf(" allows a queue of %" PRIu64, verdict.queue);
    if (!verdict.knee) {
        printf(" or more.\n");
        return;
    }
    if (load->durable)
        printf(".\nIts tasks wait on disk; to refuse those that would wait longer:\n");
    else
        printf("; it has %" PRIu64 ".\n", load->queue);
    printf("  executorctl tune %s %s=%" PRIu64 "\n", load->name, verdict.setting, verdict.value);
}

static json_t *step_json(const struct load_step *step)
{
    const struct load_waits *waits = &step->waits;
    json_t *wait = isnan(waits->max_ms)
                       ? json_null()
                       : json_pack("{sf sf sf sf}", "p50_ms", waits->p50_ms, "p95_ms",
                                   waits->p95_ms, "p99_ms", waits->p99_ms, "max_ms", waits->max_ms);
    return json_pack("{si sf sf sI sI sI sI sI sI sI so}", "percent", step->percent, "rate",
                     step->rate, "throughput", load_throughput(step), "arrivals", step->arrivals,
                     "unsent", step->unsent, "rejected", step->rejected, "completed",
                     step->completed, "unfinished", step->unfinished, "failed", step->failed,
                     "overflowed", step->overflowed, "wait", wait);
}

void load_print_json(const struct load *load)
{
    struct verdict verdict = verdict_of(load);
    json_t *steps = json_array();
    for (size_t i = 0; i < load->steps_done; i++)
        json_array_append_new(steps, step_json(&load->steps[i]));
    json_t *json = must(json_pack(
        "{ss sI so? sf sI so so? sf sI s{sI}}", "executor", load->name, "threads", load->threads,
        "run_ms", load->run_ms ? json_real(load->run_ms) : NULL, "capacity", load->capacity,
        "step_ms", load->step_ms, "steps", steps, "knee",
        verdict.knee ? json_integer(verdict.knee->percent) : NULL, "throughput", verdict.throughput,
        "budget_ms", load->budget_ms, "suggestion", verdict.setting, verdict.value));
    print_json(json);
    json_decref(json);
}
