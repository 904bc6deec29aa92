#pragma once

#include <jansson.h>

#include "common/figures.h"

/* Its mean and quantiles, or null if it is empty. */
json_t *histogram_json(const struct histogram *histogram);
/* Adds the gauges, the counters and summaries of the two histograms to `object`. */
void figures_put_json(json_t *object, const struct figures *figures);
