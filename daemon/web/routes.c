#include "daemon/web/routes.h"

#include "common/resp.h"
#include "daemon/web/access.h"
#include "daemon/web/files.h"
#include "daemon/web/responses.h"

/* clang-format off */
#define TEXT(name, keyword) {name, keyword, PARAMETER_TEXT}
#define NUMBER(name, keyword) {name, keyword, PARAMETER_NUMBER}
#define DURATION(name, keyword) {name, keyword, PARAMETER_DURATION}
#define FLAG(name, keyword) {name, keyword, PARAMETER_FLAG}
/* clang-format on */

#define EXECUTOR TEXT("executor", "EXECUTOR")
#define STATE TEXT("state", "STATE")
#define LIMIT NUMBER("limit", "LIMIT")
#define FORCE FLAG("force", "FORCE")
#define TIMEOUT DURATION("timeout", NULL)
#define PAGE STATE, LIMIT, TEXT("after", "AFTER")
#define TASK_OPTIONS                                                                               \
    FLAG("durable", "DURABLE"), NUMBER("priority", "PRIORITY"), DURATION("delay", "DELAY"),        \
        DURATION("deadline", "DEADLINE"), TEXT("unique", "UNIQUE"), TEXT("key", "KEY"),            \
        NUMBER("parent", "PARENT")

static void serve_health(struct exchange *exchange)
{
    const char *trouble = registry_trouble(services_of(exchange)->registry);
    respond_with_json(exchange, trouble ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
                      must(json_pack("{ss}", "code", trouble ?: "OK")));
}

/* The busiest come first. */
static const struct route routes[] = {
    {"POST", "/api/executors/*/tasks", "SUBMIT *",
     .parameters = {TASK_OPTIONS, {"wait", .kind = PARAMETER_WAIT}}, BODY_PAYLOAD, REPLY_ID},
    {"POST", "/api/executors/*/call", "CALL *", {TASK_OPTIONS}, BODY_PAYLOAD, .reply = REPLY_BYTES},
    {"GET", "/api/tasks/#/result", "RESULT *", {TIMEOUT}, .reply = REPLY_BYTES},
    {"GET", "/api/tasks/#/payload", "PAYLOAD *", .reply = REPLY_BYTES},
    {"GET", "/api/tasks/#", .command = "TASK *"},
    {"DELETE", "/api/tasks/#", .command = "PURGE *"},
    {"POST", "/api/tasks/#/cancel", .command = "CANCEL *"},
    {"POST", "/api/tasks/#/retry", "RETRY *", .parameters = {FLAG("now", "NOW")}},
    {"GET", "/api/tasks", "TASKS", .parameters = {EXECUTOR, PAGE}},

    {"GET", "/api/executors", .command = "STATUS"},
    {"GET", "/api/executors/*", .command = "STATUS *"},
    {"GET", "/api/executors/*/tasks", "TASKS EXECUTOR *", .parameters = {PAGE}},
    {"DELETE", "/api/executors/*/tasks", "PURGE ALL EXECUTOR *", .parameters = {STATE}},
    {"POST", "/api/executors/*/retry", "RETRY ALL EXECUTOR *", .parameters = {FLAG("now", "NOW")}},
    {"GET", "/api/executors/*/series", .command = "SERIES *"},
    {"GET", "/api/executors/*/doctor", .command = "DOCTOR *"},
    {"GET", "/api/executors/*/running", .command = "RUNNING *"},
    {"GET", "/api/executors/*/history", "HISTORY EXECUTOR *", .parameters = {LIMIT}},
    {"POST", "/api/executors/*/tune", "TUNE *", .parameters = {TEXT("canary", "CANARY"), FORCE},
     BODY_SETTINGS},
    {"POST", "/api/executors/*/reset", "RESET *", .parameters = {FORCE}},
    {"POST", "/api/executors/*/promote", "PROMOTE *", .parameters = {FORCE}},
    {"POST", "/api/executors/*/withdraw", .command = "ROLLBACK CANARY EXECUTOR *"},
    {"POST", "/api/executors/*/pause", "PAUSE *", .parameters = {DURATION("for", "FOR")}},
    {"POST", "/api/executors/*/resume", .command = "RESUME *"},
    {"POST", "/api/executors/*/drain", "DRAIN *", .parameters = {TIMEOUT}},
    {"POST", "/api/executors/*/restart", .command = "RESTART *"},

    {"POST", "/api/resources/*/limit", "LIMIT *",
     .parameters = {NUMBER("to", NULL), DURATION("for", "FOR")}},
    {"POST", "/api/resources/*/reset", .command = "LIMIT * RESET"},
    {"GET", "/api/doctor", .command = "DOCTOR"},
    {"GET", "/api/running", .command = "RUNNING"},
    {"GET", "/api/history", "HISTORY", .parameters = {EXECUTOR, LIMIT}},
    {"POST", "/api/rollback", "ROLLBACK", .parameters = {NUMBER("revision", NULL), EXECUTOR}},
    {"POST", "/api/reload", .command = "RELOAD"},

    {"GET", "/metrics", "METRICS", .reply = REPLY_METRICS, .audience = FOR_ANYONE},
    {"GET", "/healthz", .serve = serve_health, .audience = FOR_ANYONE},
    {"GET", "/login", .serve = serve_login, .audience = FOR_ANYONE},
    {"GET", "/", .serve = serve_file, .audience = FOR_BROWSERS},
    {"GET", "/console/*", .serve = serve_file, .audience = FOR_BROWSERS},
};

static bool matches(const char *pattern, const char *path, struct slice *subject)
{
    size_t before = strcspn(pattern, "*#");
    if (strncmp(pattern, path, before) != 0)
        return false;
    path += before;
    *subject = (struct slice){path, 0};
    if (!pattern[before])
        return !*path;
    subject->size = pattern[before] == '#' ? strspn(path, "0123456789") : strcspn(path, "/");
    const char *rest = path + subject->size;
    /* Clients resolve the segments . and .., even if encoded, so those names are ~. and ~.. */
    if (subject->size > 1 && strncmp(path, "~.", 2) == 0)
        *subject = (struct slice){path + 1, subject->size - 1};
    return subject->size > 0 && strcmp(pattern + before + 1, rest) == 0;
}

static void refuse_as_unknown(struct exchange *exchange, const char *method)
{
    struct buffer allowed = {0};
    struct slice subject;
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (matches(routes[i].path, exchange->path, &subject))
            buffer_printf(&allowed, "%s%s", allowed.size ? ", " : "", routes[i].method);
    if (allowed.size) {
        respond_with_error(exchange, "METHOD", "this path takes %s, not %.20s",
                           buffer_string(&allowed), method);
        add_header(exchange, MHD_HTTP_HEADER_ALLOW, "%s", buffer_string(&allowed));
    } else {
        respond_with_error(exchange, "NOTFOUND", "there is no path '%.200s'", exchange->path);
    }
    buffer_free(&allowed);
}

static const struct route *find_route(const char *method, const char *path, struct slice *subject)
{
    /* A link works once, so a look at its headers must not use it. */
    if (strcmp(method, "HEAD") == 0 && strcmp(path, "/login") != 0)
        method = "GET";
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(routes[i].method, method) == 0 && matches(routes[i].path, path, subject))
            return &routes[i];
    return NULL;
}

void route_request(struct exchange *exchange, const char *method)
{
    const struct route *route = find_route(method, exchange->path, &exchange->subject);
    int64_t id;
    exchange->route = route;
    if (!admit(exchange, route ? route->audience : FOR_BEARERS))
        return;
    if (!route)
        refuse_as_unknown(exchange, method);
    else if (strchr(route->path, '#') && resp_parse_integer(exchange->subject, &id))
        exchange->task = (uint64_t)id;
}
