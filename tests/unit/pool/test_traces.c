/* Replays what Java's ThreadPoolExecutor did, step by step. */
#include "tests/unit/pool/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRACES "tests/jdk-traces.txt"

static int number_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);
    assert_non_null(found);
    return (int)strtol(found + strlen(label), NULL, 10);
}

static enum pool_reject policy_named(const char *name)
{
    if (strcmp(name, "=abort") == 0)
        return POOL_ABORT;
    if (strcmp(name, "=discard") == 0)
        return POOL_DISCARD;
    assert_string_equal(name, "=discard_oldest");
    return POOL_DISCARD_OLDEST;
}

static void begin_trace(const char *line)
{
    if (rig.pool)
        assert_int_equal(rig_close(NULL), 0);
    OPEN(set->core = number_after(line, "core="), set->max = number_after(line, "max="),
         set->queue = number_after(line, "queue="), set->reject = policy_named(strrchr(line, '=')));
}

static void replay_submit(int id, char *outcome, size_t size)
{
    enum pool_admission admission = submit(task(id));
    if (admission == POOL_REJECTED)
        snprintf(outcome, size, " busy");
    else if (admission == POOL_DISCARDED)
        snprintf(outcome, size, " discarded=%d", id);
    else if (rig.evicted)
        snprintf(outcome, size, " discarded=%s", ids_of(rig.evicted));
}

static void act(const char *line, char *outcome, size_t size)
{
    if (strstr(line, "submit"))
        replay_submit(number_after(line, "submit"), outcome, size);
    else if (strstr(line, "finish"))
        finish(number_after(line, "finish"));
    else
        CONFIGURE(set->core = number_after(line, "resize"),
                  set->max = number_after(line + strlen("resize "), " "));
}

static void replay_step(const char *line, int line_number)
{
    char outcome[64] = "", wanted[256], seen[1024];
    act(line, outcome, sizeof outcome);

    const char *recorded = strstr(line, "threads=");
    const char *queue = strstr(recorded, "queued=");
    int state_length = (int)(queue + strcspn(queue, " ") - recorded);
    snprintf(wanted, sizeof wanted, "%.*s", state_length, recorded);
    snprintf(seen, sizeof seen, "%s%s", settle(wanted), outcome);
    if (strcmp(seen, recorded) != 0)
        fail_msg(TRACES ":%d: %s, but the pool gave %s", line_number, line, seen);
    assert_int_equal(id_of(pool_first(rig.pool)), number_after(queue, "="));
}

static void every_trace_replays_identically(UNUSED void **state)
{
    FILE *file = fopen(TRACES, "r");
    assert_non_null(file);
    char line[256];
    int steps = 0;
    for (int line_number = 1; fgets(line, sizeof line, file); line_number++) {
        line[strcspn(line, "#\n")] = '\0';
        if (strstr(line, "pool ")) {
            begin_trace(line);
        } else if (line[0]) {
            replay_step(line, line_number);
            steps++;
        }
    }
    fclose(file);
    assert_true(steps > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {RIG_TEST(every_trace_replays_identically)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
