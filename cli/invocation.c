#include "cli/invocation.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/output.h"
#include "cli/report.h"
#include "daemon/config/socket_path.h"

/* What the daemon gets to answer in when the user will not wait for a task at all. */
#define SHORTEST_ANSWER_MS 1000

static int64_t answer_timeout_ms(const struct invocation *run, int64_t otherwise)
{
    if (!given(run, OPTION_TIMEOUT))
        return otherwise;
    return MAX(run->arguments.number[OPTION_TIMEOUT], SHORTEST_ANSWER_MS);
}

int invocation_open(struct invocation *run)
{
    const char *socket = run->arguments.text[OPTION_SOCKET];
    const char *config = run->arguments.text[OPTION_CONFIG];
    char *configured = NULL;
    struct buffer error = {0};
    if (!socket && config && !config_socket_path(config, &configured, &error)) {
        report("%s", buffer_string(&error));
        buffer_free(&error);
        return EXIT_USAGE;
    }
    struct executor_client_options options = {socket ?: configured, answer_timeout_ms(run, 0)};
    int status = report_code(executor_client_new(&options, &run->client));
    free(configured);
    return status;
}

int64_t wait_timeout_ms(const struct invocation *run)
{
    return given(run, OPTION_TIMEOUT) ? run->arguments.number[OPTION_TIMEOUT] : EXECUTOR_FOREVER;
}

int64_t slow_answer_timeout_ms(const struct invocation *run)
{
    return answer_timeout_ms(run, EXECUTOR_FOREVER);
}

struct executor_submit_options submit_options(const struct invocation *run)
{
    const struct arguments *arguments = &run->arguments;
    return (struct executor_submit_options){
        .durable = given(run, OPTION_DURABLE),
        .awaited = given(run, OPTION_WAIT),
        .priority = (int32_t)arguments->number[OPTION_PRIORITY],
        .delay_ms = arguments->number[OPTION_DELAY],
        .deadline_ms = arguments->number[OPTION_DEADLINE],
        .unique = arguments->text[OPTION_UNIQUE],
        .key = arguments->text[OPTION_KEY],
        .timeout_ms = slow_answer_timeout_ms(run), /* caller_runs answers when the task ends */
    };
}

size_t words_count(const struct words *words)
{
    size_t count = 0;
    while (words->items[count])
        count++;
    return count;
}

void words_add(struct words *words, const char *word)
{
    words->items[words_count(words)] = word;
}

void words_add_number(struct words *words, int64_t number)
{
    snprintf(words->digits, sizeof words->digits, "%" PRId64, number);
    words_add(words, words->digits);
}

void words_add_pair(struct words *words, const char *name, const char *value)
{
    if (!value)
        return;
    words_add(words, name);
    words_add(words, value);
}

json_t *parse_reply(struct executor_bytes *reply)
{
    json_t *json = json_loadb(reply->data, reply->size, JSON_ALLOW_NUL, NULL);
    executor_bytes_free(reply);
    return json;
}

int take_json(enum executor_code code, struct executor_bytes *reply, json_t **json)
{
    *json = code ? NULL : parse_reply(reply);
    if (code || *json)
        return report_code(code);
    report("the reply is not JSON; is this executord's socket?");
    return EXIT_NO_DAEMON;
}

int for_each_id(const struct invocation *run, int (*act)(const struct invocation *, int64_t id))
{
    int64_t id;
    int status = 0;
    for (size_t i = 0; i < run->arguments.count; i++)
        if (parse_task_id(word_at(run, i), &id))
            return EXIT_USAGE;
    for (size_t i = 0; i < run->arguments.count && status != EXIT_NO_DAEMON; i++) {
        parse_task_id(word_at(run, i), &id);
        status = exit_status_worse(status, act(run, id));
    }
    return status;
}

int print_reply(const struct invocation *run, enum executor_code code, struct executor_bytes *reply,
                void (*print_for_people)(json_t *))
{
    json_t *json;
    int status = take_json(code, reply, &json);
    if (status)
        return status;
    if (given(run, OPTION_JSON))
        print_json(json);
    else
        print_for_people(json);
    json_decref(json);
    return 0;
}

int print_query(const struct invocation *run, const struct words *request,
                void (*print_for_people)(json_t *))
{
    struct executor_bytes reply;
    enum executor_code code =
        executor_query(run->client, request->items, words_count(request), 0, &reply);
    return print_reply(run, code, &reply, print_for_people);
}

int send_and_print(const struct invocation *run, const char *const *words, size_t count)
{
    struct executor_bytes reply;
    enum executor_code code = executor_request(run->client, words, NULL, count, 0, &reply);
    if (code)
        return report_code(code);
    print_bytes_as_line((struct slice){reply.data, reply.size});
    executor_bytes_free(&reply);
    return 0;
}
