#include "daemon/observe/notice.h"

#include <limits.h>
#include <unistd.h>

struct delivery {
    struct request request;
    struct courier *courier;
};

static void answered(struct request *request, const struct answer *answer)
{
    struct delivery *delivery = CONTAINER_OF(request, struct delivery, request);
    if (answer->kind == ANSWER_ERROR)
        log_limited(&delivery->courier->log, "an alert was not delivered: %s %.*s", answer->word,
                    QUOTED(answer->bytes));
    free(delivery);
}

static void ignore_load(UNUSED struct request *request, UNUSED size_t load)
{
}

static char *payload_of(const struct registry *registry, const struct notice *notice)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    int64_t now_ms = clock_wall_ms();
    const struct json_field fields[] = {
        {"alert", json_string(notice->alert)},
        {"state", json_string(notice->state)},
        {"executor", json_text_or_null(notice->executor ? notice->executor->name : NULL)},
        {"message", json_text_or_null(notice->message)},
        {"host", json_text_or_null(host)},
        {"since",
         json_integer(now_ms - (loop_now(registry->loop) - notice->since_ns) / MILLISECOND)},
        {"at", json_integer(now_ms)},
    };
    json_t *json = json_of_fields(fields, COUNT_OF(fields));
    char *payload = must(json_dumps(json, JSON_COMPACT));
    json_decref(json);
    return payload;
}

/* An alert about the way that alerts take could cause the next one, for ever. */
static bool carries_alerts(const struct executor *recipient, const struct executor *executor)
{
    while (recipient && recipient != executor)
        recipient = recipient->overflow;
    return recipient;
}

void notice_send(struct registry *registry, struct courier *courier, const struct notice *notice)
{
    log_message(strcmp(notice->state, "firing") == 0 ? LEVEL_WARNING : LEVEL_INFO,
                "alert %s %s: %s%s%s", notice->alert, notice->state,
                notice->executor ? notice->executor->name : "", notice->executor ? ": " : "",
                notice->message);
    const char *name = registry->config->alerts.deliver_to;
    if (!name || carries_alerts(executor_find(registry, slice_of(name)), notice->executor))
        return;
    courier->caller = (struct caller){registry->uid, .pid = getpid()};
    struct delivery *delivery = NEW(struct delivery);
    *delivery = (struct delivery){{&courier->caller, answered, .set_load = ignore_load}, courier};
    char *payload = payload_of(registry, notice);
    registry_submit(registry, &delivery->request,
                    &(struct submission){slice_of(name), slice_of(payload), .deadline_ms = NEVER});
    free(payload);
}
