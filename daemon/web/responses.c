#include "daemon/web/responses.h"

#include <stdio.h>

#include "daemon/web/routes.h"

#define JSON_TYPE "application/json"

static const struct {
    const char *code;
    unsigned status;
} statuses[] = {
    {"ERR", 400},     {"UNAUTHORIZED", 401}, {"DENIED", 403},   {"NOTFOUND", 404},
    {"METHOD", 405},  {"CONFLICT", 409},     {"DEADLOCK", 409}, {"DISCARDED", 410},
    {"EXPIRED", 410}, {"CANCELLED", 410},    {"TOOBIG", 413},   {"FAILED", 422},
    {"BUSY", 429},    {"SHUTDOWN", 503},     {"TIMEOUT", 504},
};

void add_header(struct exchange *exchange, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *value = format_list(format, arguments);
    va_end(arguments);
    MHD_add_response_header(exchange->response, name, value);
    free(value);
}

void confine_page(struct exchange *exchange, const char *sources)
{
    add_header(exchange, "Content-Security-Policy",
               "default-src 'none'; %s; base-uri 'none'; form-action 'none'; "
               "frame-ancestors 'none'",
               sources);
    add_header(exchange, "Referrer-Policy", "no-referrer");
}

void respond(struct exchange *exchange, unsigned status, const char *type, struct slice body)
{
    struct MHD_Response *response =
        must(MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY));
    exchange->status = status;
    exchange->response = response;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (exchange->task)
        add_header(exchange, "Executor-Task-Id", "%ju", (uintmax_t)exchange->task);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS)
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
}

void respond_with_json(struct exchange *exchange, unsigned status, json_t *json)
{
    char *text = must(json_dumps(json, JSON_COMPACT));
    size_t size = strlen(text);
    text[size] = '\n';
    respond(exchange, status, JSON_TYPE, (struct slice){text, size + 1});
    free(text);
    json_decref(json);
}

static unsigned status_of(const struct exchange *exchange, const char *code)
{
    /* The task goes on, and a client that repeats requests after errors must not submit again. */
    if (exchange->task && strcmp(code, "TIMEOUT") == 0)
        return MHD_HTTP_ACCEPTED;
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (strcmp(statuses[i].code, code) == 0)
            return statuses[i].status;
    return MHD_HTTP_INTERNAL_SERVER_ERROR;
}

static void refuse(struct exchange *exchange, const char *code, struct slice text)
{
    json_t *json = must(json_pack("{ssso}", "code", code, "error", json_text(text)));
    if (exchange->task)
        json_object_set_new(json, "id", json_count(exchange->task));
    respond_with_json(exchange, status_of(exchange, code), json);
}

void respond_with_error(struct exchange *exchange, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    refuse(exchange, code, slice_of(text));
    free(text);
}

/* OK, or HELD with when and why. */
static void respond_with_word(struct exchange *exchange, const char *word)
{
    const char *space = strchrnul(word, ' ');
    json_t *json = must(json_pack("{ss%}", "code", word, (size_t)(space - word)));
    if (*space)
        json_object_set_new(json, "detail", json_text_or_null(space + 1));
    respond_with_json(exchange, strcmp(word, "OK") == 0 ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED, json);
}

static void respond_with_number(struct exchange *exchange, int64_t number)
{
    bool is_id = exchange->route->reply == REPLY_ID;
    char text[40];
    snprintf(text, sizeof text, "{\"%s\":%jd}\n", is_id ? "id" : "count", (intmax_t)number);
    respond(exchange, is_id ? MHD_HTTP_ACCEPTED : MHD_HTTP_OK, JSON_TYPE, slice_of(text));
}

void respond_with_answer(struct exchange *exchange, const struct answer *answer)
{
    static const char *const types[] = {
        [REPLY_JSON] = JSON_TYPE,
        [REPLY_ID] = "application/octet-stream",
        [REPLY_BYTES] = "application/octet-stream",
        [REPLY_METRICS] = "text/plain; version=0.0.4; charset=utf-8",
    };
    switch (answer->kind) {
    case ANSWER_WORD:
        respond_with_word(exchange, answer->word);
        break;
    case ANSWER_INTEGER:
        respond_with_number(exchange, answer->number);
        break;
    case ANSWER_BYTES:
        respond(exchange, MHD_HTTP_OK, types[exchange->route->reply], answer->bytes);
        break;
    case ANSWER_ERROR:
        refuse(exchange, answer->word, answer->bytes);
        break;
    }
}
