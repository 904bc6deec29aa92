/* What `executorctl top` knows, and the view of it. */
#pragma once

#include "cli/invocation.h"

/* Start with a zeroed one. While the daemon is away, it keeps what was last seen. */
struct top {
    json_t *status;
    json_t *trends;   /* for each executor's name, how many tasks waited in each recent second */
    json_t *findings; /* the doctor's */
    json_t *series;   /* of the selected executor; or NULL */
    char *outage;     /* why the latest look failed; or NULL */
    size_t selected;
    size_t first_row, rows; /* the part of the list that was last drawn */
};

/* top_figures.c */

/* Call it once a second. */
void top_update(struct top *top, executor_client *client);
/* Stops at the ends of the list. */
void top_move_selection(struct top *top, executor_client *client, long by);
void top_free(struct top *top);

json_t *top_executors(const struct top *top);
/* In memory or on disk. */
int64_t top_waiting(const json_t *executor);

/* top_view.c */

void top_draw(struct top *top);
