/* Goes through tasks a page at a time: by executor, then by state, and within a state first those
 * that only memory knows, then the stored ones. */
#pragma once

#include "daemon/registry/task.h"

struct scan {
    /* The view is valid during the call. */
    void (*see)(struct scan *scan, const struct task_view *view);
    /* Ends each page, which may be empty, and never within scan_page() itself. */
    void (*page_done)(struct scan *scan, bool failed);

    struct executor *executor; /* NULL once it is through */
    bool one_executor;
    unsigned states; /* a bit for each */
    enum task_state state;
    bool behind_key_first; /* among the stored tasks that are queued */
    bool in_store;
    struct store_cursor cursor; /* in memory, only its `id` */
    /* Tasks that arrive as fast as they are seen must not keep a scan going for ever. */
    uint64_t stored_left;

    struct loop_call memory_page_done;
    struct store_op op;
};

/* Answers the request and returns false if there is no such executor. */
bool scan_begin(struct scan *scan, struct registry *registry, struct request *request,
                struct slice executor, unsigned states);
/* For a scan that is not through. */
void scan_page(struct scan *scan, uint32_t count);

/* Where it stands, as text, and back. */
json_t *scan_position(const struct scan *scan);
bool scan_seek(struct scan *scan, struct registry *registry, struct slice position);

static inline unsigned states_of(enum task_state state)
{
    return state == ANY_STATE ? (1U << TASK_STATES) - 1 : 1U << state;
}
