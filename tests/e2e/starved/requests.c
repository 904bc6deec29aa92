/* Every request gives the right answer, or an error that is true. */
#include <string.h>

#include "tests/e2e/starved/starved.h"

#define BATCH 3
/* Several reads long, so that memory can run out after the request has been sent. */
#define LONG_PAYLOAD (80 * KIB)

static void count_submit(enum executor_code code)
{
    CHECK(!code || is_shortage(code) || code == EXECUTOR_OUTCOME_UNKNOWN);
    certain_tasks += code == EXECUTOR_OK;
    uncertain_tasks += code == EXECUTOR_OUTCOME_UNKNOWN;
}

static enum executor_code call(executor_client *client, size_t size)
{
    static char payload[LONG_PAYLOAD];
    memset(payload, 'x', size);
    struct executor_bytes result = {0};
    enum executor_code code = executor_call(client, "upper", payload, size, NULL, &result);
    count_submit(code);
    CHECK(code ? !result.data && *executor_last_error()
               : result.size == size && strspn(result.data, "X") == size);
    executor_bytes_free(&result);
    return code;
}

static void take_result(void *answered, size_t index, enum executor_code code, const char *data,
                        size_t size)
{
    CHECK(index == (*(size_t *)answered)++);
    CHECK(code ? is_shortage(code) : size == 2 && memcmp(data, "HI", 2) == 0);
}

static void submit_and_wait(executor_client *client)
{
    struct executor_submission tasks[BATCH];
    int64_t ids[BATCH + 1];
    size_t accepted = 0, answered = 0;
    for (size_t i = 0; i < BATCH; i++)
        tasks[i] = (struct executor_submission){.name = "upper", .payload = "hi", .size = 2};
    executor_submit_batch(client, tasks, BATCH);
    for (size_t i = 0; i < BATCH; i++) {
        count_submit(tasks[i].code);
        if (!tasks[i].code)
            ids[accepted++] = tasks[i].id;
    }
    enum executor_code code = executor_submit(
        client, "upper", "hi", 2, &(struct executor_submit_options){.key = "k"}, &ids[accepted]);
    count_submit(code);
    accepted += code == EXECUTOR_OK;
    executor_result_batch(client, ids, accepted, NULL, take_result, &answered);
    CHECK(answered == accepted);
}

static void look(executor_client *client)
{
    struct executor_bytes json = {0};
    enum executor_code code = executor_status(client, "upper", &json);
    CHECK(code ? is_shortage(code) : json.data[0] == '{');
    executor_bytes_free(&json);
    code = executor_task(client, INT64_C(1) << 50, &json);
    CHECK(code == EXECUTOR_NOTFOUND || is_shortage(code));
    CHECK(*executor_last_error() && !json.data);
}

void make_requests(void)
{
    executor_client *client = NULL;
    enum executor_code code =
        executor_client_new(&(struct executor_client_options){.socket_path = socket_path}, &client);
    CHECK(code ? code == EXECUTOR_NO_MEMORY && !client : client != NULL);
    if (code)
        return;
    call(client, 1);
    call(client, LONG_PAYLOAD);
    submit_and_wait(client);
    look(client);
    famine_end();
    CHECK(call(client, 1) == EXECUTOR_OK);
    executor_client_free(client);
}
