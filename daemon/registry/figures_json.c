#include "daemon/registry/figures_json.h"

#include "common/clock.h"
#include "daemon/registry/request.h"

static json_t *in_ms(int64_t ns)
{
    int64_t us = ns / MICROSECOND;
    return json_real((double)us / 1000);
}

json_t *histogram_json(const struct histogram *histogram)
{
    if (histogram->count == 0)
        return json_null();
    const struct json_field fields[] = {
        {"mean_ms", in_ms((int64_t)MIN(histogram->sum_ns / histogram->count, INT64_MAX))},
        {"p50_ms", in_ms(histogram_quantile(histogram, 0.5))},
        {"p95_ms", in_ms(histogram_quantile(histogram, 0.95))},
        {"p99_ms", in_ms(histogram_quantile(histogram, 0.99))},
    };
    return json_of_fields(fields, COUNT_OF(fields));
}

void figures_put_json(json_t *object, const struct figures *figures)
{
    for (size_t i = 0; i < FIGURES_FIELDS; i++)
        if (figures_fields[i].offset != offsetof(struct figures, oldest_wait_ns))
            json_object_set_new_nocheck(object, figures_fields[i].name,
                                        json_count(figures_get(figures, &figures_fields[i])));
    const struct json_field fields[] = {
        {"rejected", json_count(figures->rejected_capacity + figures->rejected_shutdown)},
        {"rejected_disk", json_count(0)},
        {"oldest_wait_ms", json_count(figures->oldest_wait_ns / MILLISECOND)},
        {"queue_wait", histogram_json(&figures->queue_wait)},
        {"run_time", histogram_json(&figures->run_time)},
    };
    json_object_update_new(object, json_of_fields(fields, COUNT_OF(fields)));
}
