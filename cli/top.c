/* executorctl top: the loop of keys and updates. */
#include "cli/top.h"

#include "cli/commands.h"
#include "cli/interrupt.h"
#include "cli/report.h"
#include "cli/top_screen.h"
#include "common/clock.h"

#define LONGEST_WAIT_MS 200 /* curses goes on waiting after a signal */

static long rows_moved_by(enum key key, const struct top *top)
{
    long page = (long)top->rows, all = (long)json_array_size(top_executors(top));
    const long rows[] = {
        [PRESSED_UP] = -1,  [PRESSED_PAGE_UP] = -page,  [PRESSED_HOME] = -all,
        [PRESSED_DOWN] = 1, [PRESSED_PAGE_DOWN] = page, [PRESSED_END] = all,
    };
    return rows[key];
}

static void watch(struct top *top, executor_client *client)
{
    int64_t due_ns = 0;
    for (enum key key = PRESSED_OTHER; key != PRESSED_QUIT && !interrupted();) {
        if (rows_moved_by(key, top))
            top_move_selection(top, client, rows_moved_by(key, top));
        if (key != PRESSED_NOTHING)
            top_draw(top);
        if (clock_now_ns() >= due_ns) {
            top_update(top, client);
            top_draw(top);
            int64_t now_ns = clock_now_ns();
            due_ns = now_ns < due_ns + SECOND ? due_ns + SECOND : now_ns + SECOND;
        }
        key = screen_await_key(MIN(clock_poll_timeout(due_ns, clock_now_ns()), LONGEST_WAIT_MS));
    }
}

int command_top(const struct invocation *run)
{
    /* With the client's own patience, and while an error can still be printed. */
    struct executor_bytes reply;
    struct top top = {0};
    int status = take_json(executor_status(run->client, NULL, &reply), &reply, &top.status);
    if (status)
        return status;
    interrupt_catch(); /* first, or curses installs handlers that exit */
    if (screen_open()) {
        watch(&top, run->client);
        screen_close();
    } else {
        report("top needs a terminal that TERM describes; here is the status, once");
        status = command_status(run);
    }
    top_free(&top);
    return status;
}
