/* submit --lines: sends the lines in batches, as they arrive. */
#include "cli/collector.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/report.h"
#include "daemon/base/memory.h"

#define BATCH_LINES 4096

struct feed {
    executor_client *client;
    const char *name;
    struct executor_submit_options options;
    size_t capacity; /* tasks that the executor takes before it rejects; SIZE_MAX if durable */
    struct tally *tally;
    struct collector *collector; /* with --wait */
    size_t lines_done;

    struct slice lines[BATCH_LINES];
    struct executor_submission batch[BATCH_LINES];
    struct line_task accepted[BATCH_LINES];
    int64_t ids[BATCH_LINES];
    bool discarded[BATCH_LINES];
};

/* A task that waits for anything but a thread needs a place in the queue, however many are idle. */
static bool threads_are_places(const struct feed *feed, const json_t *executor)
{
    return !feed->options.key && !feed->options.delay_ms &&
           strcmp(text_field(executor, "state"), "running") == 0 &&
           json_array_size(json_object_get(executor, "uses")) == 0 &&
           json_is_null(json_object_get(json_object_get(executor, "settings"), "rate"));
}

/* Also finds a wrong name or a missing daemon before any input is consumed. */
static int learn_capacity(struct feed *feed)
{
    struct executor_bytes reply;
    json_t *executor;
    int status = take_json(executor_status(feed->client, feed->name, &reply), &reply, &executor);
    bool durable = feed->options.durable || json_is_true(json_object_get(executor, "durable"));
    int64_t places = number_field(executor, "queue");
    if (threads_are_places(feed, executor))
        places += number_field(executor, "max");
    feed->capacity = durable ? SIZE_MAX : (size_t)MAX(places, 1);
    json_decref(executor);
    return status;
}

/* Returns whether later lines may still be accepted. */
static bool tell_refusals(struct feed *feed, size_t count, enum executor_code first_failure)
{
    bool hopeful = true;
    for (size_t start = 0, end; start < count; start = end) {
        enum executor_code code = feed->batch[start].code;
        for (end = start; end < count && feed->batch[end].code == code;)
            end++;
        if (!code)
            continue;
        const char *reason =
            code == first_failure ? executor_last_error() : executor_code_name(code);
        tally_refused(feed->tally, feed->lines_done + start + 1, end - start, code, reason);
        hopeful &= code == EXECUTOR_BUSY || code == EXECUTOR_TOOBIG;
    }
    return hopeful;
}

static void note_discard(void *context, size_t index, enum executor_code code,
                         const char *data UNUSED, size_t size UNUSED)
{
    struct feed *feed = context;
    feed->discarded[index] = code == EXECUTOR_DISCARDED;
}

/* A discarded task gets an id like any other. Tells of those, and returns how many are left. */
static size_t remove_discarded(struct feed *feed, size_t count)
{
    for (size_t i = 0; i < count; i++)
        feed->ids[i] = feed->accepted[i].id;
    executor_result_batch(feed->client, feed->ids, count, &(struct executor_wait_options){0},
                          note_discard, feed);
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        if (feed->discarded[i])
            tally_ended(feed->tally, feed->accepted[i], EXECUTOR_DISCARDED,
                        slice_of("DISCARDED the executor is full"));
        else
            feed->accepted[left++] = feed->accepted[i];
    }
    return left;
}

static void pass_on_accepted(struct feed *feed, size_t count)
{
    size_t accepted = 0;
    for (size_t i = 0; i < count; i++)
        if (!feed->batch[i].code)
            feed->accepted[accepted++] =
                (struct line_task){feed->lines_done + i + 1, feed->batch[i].id};
    if (!feed->collector && feed->capacity != SIZE_MAX)
        accepted = remove_discarded(feed, accepted);
    tally_accepted(feed->tally, feed->accepted, accepted);
    if (feed->collector)
        collector_add(feed->collector, feed->accepted, accepted);
}

static bool submit_batch(struct feed *feed, size_t count)
{
    for (size_t i = 0; i < count; i++)
        feed->batch[i] = (struct executor_submission){
            feed->name, feed->lines[i].data, feed->lines[i].size, .options = &feed->options};
    enum executor_code code = executor_submit_batch(feed->client, feed->batch, count);
    bool hopeful = tell_refusals(feed, count, code);
    pass_on_accepted(feed, count);
    feed->lines_done += count;
    return hopeful;
}

/* Returns whether it got to the end of the input. */
static bool submit_input(struct feed *feed)
{
    struct line_reader reader = {0};
    size_t count;
    do {
        size_t room = feed->collector ? collector_wait_for_room(feed->collector) : BATCH_LINES;
        count = input_read_lines(&reader, feed->lines, MIN(room, BATCH_LINES));
    } while (count && submit_batch(feed, count));
    buffer_free(&reader.input);
    return !count && !reader.failed;
}

static int run_feed(const struct invocation *run, struct feed *feed)
{
    bool waits = given(run, OPTION_WAIT);
    feed->tally = tally_start(waits, given(run, OPTION_JSON));
    if (waits)
        feed->collector =
            collector_start(run->client, feed->tally, wait_timeout_ms(run), feed->capacity);
    bool complete = (!waits || feed->collector) && submit_input(feed);
    if (feed->collector)
        collector_finish(feed->collector);
    int status = tally_finish(feed->tally);
    if (complete)
        return status;
    report("stopped: nothing after line %zu was submitted", feed->lines_done);
    return exit_status_worse(status, EXIT_FAILED);
}

int submit_lines(const struct invocation *run)
{
    if (word_at(run, 1))
        return report_usage("--lines reads standard input, so it takes no payload");
    if (given(run, OPTION_UNIQUE))
        return report_usage("--unique names one task, so it cannot go with --lines");
    struct feed *feed = NEW(struct feed);
    feed->client = run->client;
    feed->name = word_at(run, 0);
    feed->options = submit_options(run);
    int status = learn_capacity(feed) ?: run_feed(run, feed);
    free(feed);
    return status;
}
