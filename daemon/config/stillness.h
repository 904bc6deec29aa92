/* Decides when the config file is read. Half a file often parses, so a change is read only once
 * the file has been still for a while. */
#pragma once

#include <stdbool.h>

#include "common/clock.h"

#define STILL_TIME (150 * MILLISECOND)
#define OPEN_WRITER_TIME (3 * SECOND) /* instead, while the writer has not closed the file */

struct stillness {
    int64_t look_interval_ns; /* between reads when nothing seems to change */
    int64_t read_ns;
    int64_t changed_ns;   /* of the last change since then, or NEVER */
    int64_t requested_ns; /* of the first request since then, or NEVER */
};

/* A request says that the file is ready, so it waits only for a writer that is still at work. */
static inline int64_t stillness_due(const struct stillness *still, bool being_written)
{
    int64_t due_ns = still->changed_ns == NEVER
                         ? still->read_ns + still->look_interval_ns
                         : still->changed_ns + (being_written ? OPEN_WRITER_TIME : STILL_TIME);
    bool writer_at_work = being_written && still->changed_ns != NEVER;
    int64_t request_due_ns = clock_add(still->requested_ns, writer_at_work ? OPEN_WRITER_TIME : 0);
    return request_due_ns < due_ns ? request_due_ns : due_ns;
}
