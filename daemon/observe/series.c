/* SERIES: an executor's trace as columns, for charts. */
#include <math.h>

#include "daemon/observe/observer.h"

static json_t *p95_json(const struct sample *sample, double ms)
{
    return sample->attempts ? json_real(round(ms * 1000) / 1000) : json_null();
}

static void append_row(json_t *columns, int64_t at_ms, const struct sample *sample)
{
    const struct json_field row[] = {
        {"at", json_integer(at_ms)},
        {"core", json_count(sample->levels.core)},
        {"max", json_count(sample->levels.max)},
        {"threads", json_count(sample->levels.threads)},
        {"active", json_count(sample->levels.active)},
        {"queued", json_count(sample->levels.queued)},
        {"backlog", json_count(sample->levels.backlog)},
        {"arrivals", json_count(sample->events[EVENT_ARRIVAL])},
        {"completions", json_count(sample->events[EVENT_COMPLETION])},
        {"rejections", json_count(sample->events[EVENT_REJECTION])},
        {"failures", json_count(sample->events[EVENT_FAILURE])},
        {"wait_p95_ms", p95_json(sample, sample->wait_p95_ms)},
        {"run_p95_ms", p95_json(sample, sample->run_p95_ms)},
    };
    for (size_t i = 0; i < COUNT_OF(row); i++) {
        if (!json_object_get(columns, row[i].name))
            json_object_set_new(columns, row[i].name, json_array());
        json_array_append_new(json_object_get(columns, row[i].name), row[i].value);
    }
}

void observe_series(struct registry *registry, struct request *request, struct slice name)
{
    const struct executor *executor = executor_for_request(registry, request, name);
    if (!executor)
        return;
    const struct trace *trace = executor_trace(executor);
    struct store_clock clock = store_clock(registry->store);
    int64_t last = observer_second(registry->observer);
    json_t *columns = json_object();
    for (int64_t second = last - SERIES_SECONDS + 1; second <= last; second++) {
        struct sample sample = trace_at(trace, second);
        if (trace->count == 0) {
            sample.levels.core = executor->settings.pool.core;
            sample.levels.max = executor->settings.pool.max;
        }
        append_row(columns, second * 1000 + clock.monotonic_offset_ms - clock.wall_offset_ms,
                   &sample);
    }
    answer_json(request, columns);
}
