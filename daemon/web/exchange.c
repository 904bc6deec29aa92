#include "daemon/web/exchange.h"

#include "daemon/web/responses.h"
#include "daemon/web/routes.h"
#include "daemon/web/translate.h"

/* Of a body that is not a payload. */
#define LARGEST_SETTINGS (64 * KIB)

static void deliver(struct request *request, const struct answer *answer)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    bool accepted = answer->kind == ANSWER_INTEGER && exchange->route->reply == REPLY_ID;
    exchange->asked = false;
    request->abandon = NULL;
    if (accepted || answer->result_of)
        exchange->task = accepted ? (uint64_t)answer->number : answer->result_of;
    if (!accepted || !exchange->waits)
        respond_with_answer(exchange, answer);
    if (exchange->suspended) {
        exchange->suspended = false;
        MHD_resume_connection(exchange->connection);
        loop_defer(services_of(exchange)->loop, &exchange->peer->web->http_turn);
    }
}

/* A connection has one request at a time, so there is nothing to hold back. */
static void ignore_load(UNUSED struct request *request, UNUSED size_t load)
{
}

void exchange_abandon(struct exchange *exchange)
{
    exchange->caller.gone = true;
    if (exchange->request.abandon)
        exchange->request.abandon(exchange->request.waiter);
}

/* Returns NULL, or why there is no room. */
static const char *claim(struct exchange *exchange, uint64_t size)
{
    struct web *web = exchange->peer->web;
    struct account account = {web->services->registry, &exchange->caller, &web->budget,
                              &web->claimed};
    return budget_claim(&account, &exchange->claim, size);
}

static void drop_body(struct exchange *exchange)
{
    buffer_free(&exchange->body);
    claim(exchange, 0);
}

/* Responds if a body of this size is not welcome. */
static void allow_for_body(struct exchange *exchange, uint64_t size)
{
    enum body_kind kind = exchange->route ? exchange->route->body : BODY_NONE;
    uint64_t max_payload = registry_config(services_of(exchange)->registry)->max_payload;
    const char *no_room = NULL;
    if (kind == BODY_PAYLOAD && size > max_payload)
        respond_with_error(exchange, "TOOBIG", "the payload is too large: max_payload is %ju bytes",
                           (uintmax_t)max_payload);
    else if (kind == BODY_SETTINGS && size > LARGEST_SETTINGS)
        respond_with_error(exchange, "TOOBIG", "the settings are over %zu bytes", LARGEST_SETTINGS);
    else if (kind == BODY_NONE && size > 0)
        respond_with_error(exchange, "ERR", "this request takes no body; options go in the query");
    else if (size > exchange->claim && (no_room = claim(exchange, size)))
        respond_with_error(exchange, "BUSY", "%s", no_room);
}

static void receive(struct exchange *exchange, const char *data, size_t size)
{
    if (!exchange->response)
        allow_for_body(exchange, exchange->body.size + size);
    if (exchange->response)
        drop_body(exchange);
    else
        buffer_append(&exchange->body, data, size);
    if (exchange->body.failed)
        out_of_memory();
}

static enum MHD_Result send_response(struct exchange *exchange)
{
    if (exchange->peer->dismissed || exchange->peer->gone)
        MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_CONNECTION, "close");
    return MHD_queue_response(exchange->connection, exchange->status, exchange->response);
}

static enum MHD_Result read_headers(struct exchange *exchange, const char *method)
{
    /* libmicrohttpd has refused a length that is no number. */
    uint64_t size = strtoull(header_of(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH) ?: "", NULL, 10);
    route_request(exchange, method);
    if (!exchange->response)
        allow_for_body(exchange, size);
    /* A response at this point closes the connection, which pays only if it saves a body. */
    if (!exchange->response || (!size && !header_of(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING)))
        return MHD_YES;
    exchange->peer->lingers = !exchange->peer->hung_up;
    return send_response(exchange);
}

static void ask(struct exchange *exchange)
{
    struct translation translation = {0};
    if (translate(exchange, &translation)) {
        exchange->asked = true;
        exchange->caller.gone = exchange->peer->gone;
        command_run(services_of(exchange), command_named(translation.words.at[0]),
                    &exchange->request, &translation.words);
    }
    translation_free(&translation);
    drop_body(exchange);
}

static enum MHD_Result serve(struct exchange *exchange)
{
    if (!exchange->response && exchange->route->serve)
        exchange->route->serve(exchange);
    /* A submit that waits asks twice: for the id, and then for the result. */
    while (!exchange->response && !exchange->asked)
        ask(exchange);
    if (exchange->response)
        return send_response(exchange);
    exchange->suspended = true;
    MHD_suspend_connection(exchange->connection);
    return MHD_YES;
}

enum MHD_Result exchange_advance(UNUSED void *unused, struct MHD_Connection *connection,
                                 const char *path, const char *method, UNUSED const char *version,
                                 const char *data, size_t *size, void **context)
{
    struct exchange *exchange = *context;
    if (!exchange) {
        *context = exchange = NEW(struct exchange);
        *exchange =
            (struct exchange){peer_of(connection), connection, path, .wait_timeout_ms = NEVER,
                              .request = {&exchange->caller, deliver, ignore_load}};
        exchange->peer->exchange = exchange;
        return read_headers(exchange, method);
    }
    if (*size == 0)
        return serve(exchange);
    receive(exchange, data, *size);
    *size = 0;
    return MHD_YES;
}

/* Never while a command has the request: libmicrohttpd leaves a suspended connection alone. */
void exchange_end(UNUSED void *unused, UNUSED struct MHD_Connection *connection, void **context,
                  UNUSED enum MHD_RequestTerminationCode code)
{
    struct exchange *exchange = *context;
    if (!exchange)
        return;
    *context = exchange->peer->exchange = NULL;
    peer_rest(exchange->peer);
    drop_body(exchange);
    MHD_destroy_response(exchange->response);
    free(exchange->caller.groups);
    free(exchange);
}
