/* The text has a line for each field, then for each histogram, then for each busy thread: a name,
 * and numbers that each follow one space. */
#include "common/figures.h"

#include <inttypes.h>

/* Keeps the sum of thousands of histograms from overflowing. */
#define LARGEST_BUCKET (UINT64_C(1) << 50)

#define GAUGE(member, help) #member, FIGURE_GAUGE, offsetof(struct figures, member), help
#define COUNTER(member, help) #member, FIGURE_COUNTER, offsetof(struct figures, member), help

const struct figure_field figures_fields[FIGURES_FIELDS] = {
    {GAUGE(threads, "Threads in the pool")},
    {GAUGE(active, "Threads that have a task")},
    {GAUGE(queued, "Tasks that wait for a thread")},
    {GAUGE(oldest_wait_ns, "How long the oldest queued task has waited")},
    {GAUGE(waiting_on_own, "Threads that wait for a task of their own pool")},
    {COUNTER(submitted, "Tasks accepted")},
    {COUNTER(succeeded, "Tasks that succeeded")},
    {COUNTER(failed, "Tasks that failed")},
    {COUNTER(cancelled, "Tasks that were cancelled")},
    {COUNTER(rejected_capacity, "Submits refused for lack of room")},
    {COUNTER(rejected_shutdown, "Submits refused after a shutdown")},
    {COUNTER(discarded, "Tasks that a full pool discarded")},
    {COUNTER(expired, "Tasks that passed their deadline or queue_timeout")},
    {COUNTER(caller_runs, "Tasks that ran on the submitting thread")},
    {COUNTER(deadlocks, "Waits refused because they could never end")},
};

static uint64_t *member(struct figures *figures, const struct figure_field *field)
{
    return (uint64_t *)((char *)figures + field->offset);
}

uint64_t figures_get(const struct figures *figures, const struct figure_field *field)
{
    return *member((struct figures *)figures, field);
}

static void format_histogram(struct buffer *out, const char *name, const struct histogram *values)
{
    buffer_printf(out, "%s %" PRIu64, name, values->sum_ns);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        buffer_printf(out, " %" PRIu64, values->buckets[i]);
    buffer_append_string(out, "\n");
}

void figures_format(struct buffer *out, const struct figures *figures)
{
    for (size_t i = 0; i < FIGURES_FIELDS; i++)
        buffer_printf(out, "%s %" PRIu64 "\n", figures_fields[i].name,
                      figures_get(figures, &figures_fields[i]));
    format_histogram(out, "queue_wait", &figures->queue_wait);
    format_histogram(out, "run_time", &figures->run_time);
    for (size_t i = 0; i < figures->busy_count; i++)
        buffer_printf(out, "busy %" PRId32 " %" PRId64 "\n", figures->busy[i].id,
                      figures->busy[i].run_ns);
}

static bool take(struct slice *text, const char *expected)
{
    size_t size = strlen(expected);
    if (text->size < size || memcmp(text->data, expected, size) != 0)
        return false;
    *text = (struct slice){text->data + size, text->size - size};
    return true;
}

static bool take_number(struct slice *text, uint64_t most, uint64_t *number)
{
    if (!take(text, " "))
        return false;
    *number = 0;
    if (take(text, "0"))
        return true;
    for (; text->size && *text->data >= '0' && *text->data <= '9'; text->data++, text->size--)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *text->data - '0', number))
            return false;
    return *number > 0 && *number <= most;
}

static bool take_histogram(struct slice *text, const char *name, struct histogram *values)
{
    if (!take(text, name) || !take_number(text, UINT64_MAX, &values->sum_ns))
        return false;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if (!take_number(text, LARGEST_BUCKET, &values->buckets[i]))
            return false;
        values->count += values->buckets[i];
    }
    return take(text, "\n");
}

static bool take_busy_thread(struct slice *text, struct figures *figures)
{
    uint64_t id, run_ns;
    if (figures->busy_count == FIGURES_MOST_BUSY || !take(text, "busy") ||
        !take_number(text, INT32_MAX, &id) || !take_number(text, INT64_MAX, &run_ns))
        return false;
    figures->busy[figures->busy_count++] = (struct busy_thread){(int32_t)id, (int64_t)run_ns};
    return take(text, "\n");
}

bool figures_parse(struct slice text, struct figures *figures)
{
    struct figures read = {0};
    for (size_t i = 0; i < FIGURES_FIELDS; i++)
        if (!take(&text, figures_fields[i].name) ||
            !take_number(&text, INT64_MAX, member(&read, &figures_fields[i])) || !take(&text, "\n"))
            return false;
    if (!take_histogram(&text, "queue_wait", &read.queue_wait) ||
        !take_histogram(&text, "run_time", &read.run_time))
        return false;
    while (text.size > 0)
        if (!take_busy_thread(&text, &read))
            return false;
    *figures = read;
    return true;
}

void figures_add(struct figures *total, const struct figures *part)
{
    uint64_t oldest_wait_ns = MAX(total->oldest_wait_ns, part->oldest_wait_ns);
    for (size_t i = 0; i < FIGURES_FIELDS; i++) {
        uint64_t *sum = member(total, &figures_fields[i]);
        *sum = MIN(*sum + figures_get(part, &figures_fields[i]), (uint64_t)INT64_MAX);
    }
    total->oldest_wait_ns = oldest_wait_ns;
    histogram_add(&total->queue_wait, &part->queue_wait);
    histogram_add(&total->run_time, &part->run_time);
}

void figures_subtract(struct figures *figures, const struct figures *earlier)
{
    for (size_t i = 0; i < FIGURES_FIELDS; i++) {
        uint64_t *value = member(figures, &figures_fields[i]);
        if (figures_fields[i].kind == FIGURE_COUNTER)
            *value -= MIN(*value, figures_get(earlier, &figures_fields[i]));
    }
    histogram_subtract(&figures->queue_wait, &earlier->queue_wait);
    histogram_subtract(&figures->run_time, &earlier->run_time);
}
