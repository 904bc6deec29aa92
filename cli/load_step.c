/* One step of the load. Arrivals follow a timetable, not the executor's progress, and each wait
 * counts from the timetable: a submit that was held up cannot hide the delay. */
#include <math.h>

#include "cli/interrupt.h"
#include "cli/load.h"
#include "cli/output.h"
#include "cli/report.h"
#include "common/clock.h"
#include "daemon/base/memory.h"

#define LONGEST_SLEEP (100 * MILLISECOND)
#define LARGEST_BATCH 512
#define LONGEST_BATCH (250 * MILLISECOND)
/* Where callers are held, a batch takes as long as its tasks do, and must not outlast the step. */
#define LONGEST_HELD_BATCH (10 * MILLISECOND)
#define MOST_SAMPLES 2000

struct arrival {
    int64_t id;
    uint64_t index;
};

struct drive {
    const struct load *load;
    struct load_step *step;
    int64_t start_ns;
    double start_ms, end_ms; /* since 1970, as the daemon's times are */
    uint64_t sent;
    struct buffer accepted; /* of struct arrival */
    int64_t *ids;           /* newest first; then only those that need clearing away */
    size_t leftovers;
};

static size_t count_accepted(const struct drive *drive)
{
    return drive->accepted.size / sizeof(struct arrival);
}

static struct arrival accepted_at(const struct drive *drive, size_t index)
{
    return ((const struct arrival *)drive->accepted.data)[index];
}

static int send_batch(struct drive *drive, size_t count)
{
    const struct load *load = drive->load;
    struct executor_submission tasks[LARGEST_BATCH];
    enum executor_code first = load_submit(load, 2 * load->step_ms, tasks, count), worst = 0;
    for (size_t i = 0; i < count; i++, drive->sent++) {
        struct arrival arrival = {tasks[i].id, drive->sent};
        if (tasks[i].code == EXECUTOR_OK)
            buffer_append(&drive->accepted, &arrival, sizeof arrival);
        else if (tasks[i].code == EXECUTOR_BUSY)
            drive->step->rejected++;
        else
            worst = worst ?: tasks[i].code;
    }
    if (drive->accepted.failed)
        out_of_memory();
    if (worst)
        report("%s", worst == first ? executor_last_error() : executor_code_name(worst));
    return exit_status_of(worst);
}

static int follow_timetable(struct drive *drive)
{
    double rate = drive->step->rate;
    int64_t length_ns = drive->load->step_ms * MILLISECOND, elapsed_ns = 0;
    bool held = drive->load->holds_callers;
    uint64_t largest =
        MIN(load_arrivals_within(rate, held ? LONGEST_HELD_BATCH : LONGEST_BATCH), LARGEST_BATCH);
    int status = 0;
    drive->step->arrivals = load_arrivals_within(rate, length_ns);
    while (elapsed_ns < length_ns && !status && !interrupted()) {
        elapsed_ns = MIN(clock_now_ns() - drive->start_ns, length_ns);
        uint64_t due = load_arrivals_within(rate, elapsed_ns) - drive->sent;
        int64_t next_ns = MIN(load_arrival_ns(rate, drive->sent), length_ns);
        if (due) {
            status = send_batch(drive, MIN(due, largest));
        } else {
            struct timespec nap = clock_timespec(MIN(MAX(next_ns - elapsed_ns, 0), LONGEST_SLEEP));
            nanosleep(&nap, NULL);
        }
    }
    drive->step->unsent = drive->step->arrivals - drive->sent;
    drive->step->seconds = (double)(clock_now_ns() - drive->start_ns) / SECOND;
    drive->end_ms = drive->start_ms + 1000 * drive->step->seconds;
    return status;
}

static void count_outcome(void *context, size_t index, enum executor_code code,
                          UNUSED const char *data, UNUSED size_t size)
{
    struct drive *drive = context;
    /* Only a task that has ended is ever forgotten. */
    bool done = code == EXECUTOR_OK || code == EXECUTOR_NOTFOUND || code == EXECUTOR_CANCELLED;
    if (code == EXECUTOR_DISCARDED || code == EXECUTOR_EXPIRED) {
        drive->step->rejected++;
    } else if (done) {
        drive->step->completed += code != EXECUTOR_CANCELLED;
    } else {
        *(code == EXECUTOR_FAILED ? &drive->step->completed : &drive->step->unfinished) += 1;
        drive->ids[drive->leftovers++] = drive->ids[index];
    }
}

/* The newest first, since they are the ones that may end while this looks. */
static void count_outcomes(struct drive *drive)
{
    size_t count = count_accepted(drive);
    drive->ids = NEW_ARRAY(int64_t, count);
    for (size_t i = 0; i < count; i++)
        drive->ids[i] = accepted_at(drive, count - 1 - i).id;
    executor_result_batch(drive->load->run->client, drive->ids, count,
                          &(struct executor_wait_options){.timeout_ms = 0}, count_outcome, drive);
}

/* NAN for a task that was turned away, or whose first start is not known. One that never started
 * has waited at least until the step's end. */
static double wait_of(const struct drive *drive, struct arrival arrival)
{
    struct executor_bytes reply = {0};
    executor_task(drive->load->run->client, arrival.id, &reply);
    json_t *task = parse_reply(&reply);
    double until_ms = NAN;
    if (number_field(task, "attempts") == 1 && number_field(task, "started_at"))
        until_ms = (double)number_field(task, "started_at");
    else if (!number_field(task, "attempts") && strcmp(text_field(task, "state"), "cancelled") == 0)
        until_ms = drive->end_ms;
    json_decref(task);
    double due_ms = (double)load_arrival_ns(drive->step->rate, arrival.index) / MILLISECOND;
    return floor(until_ms) - floor(drive->start_ms + due_ms);
}

static void sample_waits(const struct drive *drive)
{
    double waits_ms[MOST_SAMPLES];
    size_t count = count_accepted(drive), samples = MIN(count, MOST_SAMPLES), known = 0;
    for (size_t i = 0; i < samples; i++) {
        double wait_ms = wait_of(drive, accepted_at(drive, i * count / samples));
        if (!isnan(wait_ms))
            waits_ms[known++] = fmax(wait_ms, 0);
    }
    drive->step->waits = load_summarize(waits_ms, known);
}

int load_run_step(const struct load *load, struct load_step *step)
{
    struct drive drive = {load, step, clock_now_ns(),
                          .start_ms = (double)clock_read_ns(CLOCK_REALTIME) / MILLISECOND};
    int status = follow_timetable(&drive);
    count_outcomes(&drive);
    int cleared = load_clear_away(load, drive.ids, drive.leftovers, &step->failed);
    if (!status && !cleared && !interrupted())
        sample_waits(&drive);
    buffer_free(&drive.accepted);
    free(drive.ids);
    return exit_status_worse(status, cleared);
}
