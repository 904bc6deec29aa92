#pragma once

#include <jansson.h>

#include "common/figures.h"

/* Adds the gauges, the counters and summaries of the two histograms to `object`. */
void figures_put_json(json_t *object, const struct figures *figures);
