#include "daemon/web/access.h"

#include <stdio.h>

#include "daemon/web/files.h"
#include "daemon/web/responses.h"

struct cookie_name {
    char text[sizeof "executord-65535"];
};

/* Names the port that the browser sees, since it shares cookies among a host's ports. */
static struct cookie_name cookie_name_of(const struct exchange *exchange)
{
    const char *colon = strrchr(header_of(exchange, MHD_HTTP_HEADER_HOST) ?: "", ':');
    struct cookie_name name;
    snprintf(name.text, sizeof name.text, "executord-%u",
             (uint16_t)strtoul(colon ? colon + 1 : "", NULL, 10));
    return name;
}

/* Any web site can point its own name at 127.0.0.1. It cannot do that with an IP address. A port
 * that is open to the network has whatever names the network gives it. */
static bool is_host_welcome(const struct web *web, const char *host)
{
    union tcp_address address;
    return !host || !tcp_address_is_loopback(&web->bound) || tcp_address_parse(host, &address);
}

/* A proxy may have changed Host, and then only the browser knows that the origin is the same. */
static bool is_origin_welcome(const struct exchange *exchange, const char *host)
{
    const char *origin = header_of(exchange, MHD_HTTP_HEADER_ORIGIN);
    const char *scheme_end = origin ? strstr(origin, "://") : NULL;
    return !origin || (host && scheme_end && strcasecmp(scheme_end + 3, host) == 0) ||
           strcmp(header_of(exchange, "Sec-Fetch-Site") ?: "", "same-origin") == 0;
}

static const char *bearer_of(const struct exchange *exchange)
{
    static const char scheme[] = "Bearer ";
    const char *value = header_of(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!value || strncasecmp(value, scheme, strlen(scheme)) != 0)
        return NULL;
    value += strlen(scheme);
    return value + strspn(value, " ");
}

static const struct caller *identify(struct exchange *exchange, enum audience audience)
{
    struct credentials *credentials = &exchange->peer->web->credentials;
    int64_t now_ns = loop_now(services_of(exchange)->loop);
    const struct caller *caller = credentials_of_bearer(credentials, bearer_of(exchange), now_ns);
    exchange->peer->trusted |= caller != NULL;
    if (caller || audience == FOR_BEARERS)
        return caller;
    if (audience == FOR_ANYONE)
        return &credentials->daemon;
    const char *cookie = MHD_lookup_connection_value(exchange->connection, MHD_COOKIE_KIND,
                                                     cookie_name_of(exchange).text);
    return credentials_of_cookie(credentials, cookie, now_ns);
}

static void ask_for_token(struct exchange *exchange, enum audience audience)
{
    if (audience == FOR_BROWSERS)
        respond_with_sign_in(exchange);
    else
        respond_with_error(exchange, "UNAUTHORIZED",
                           "%s; send the header 'Authorization: Bearer TOKEN' with what "
                           "`executorctl token` prints",
                           bearer_of(exchange) ? "the token is not valid" : "a token is needed");
}

bool admit(struct exchange *exchange, enum audience audience)
{
    const char *host = header_of(exchange, MHD_HTTP_HEADER_HOST);
    const struct caller *caller = NULL;
    if (!is_host_welcome(exchange->peer->web, host))
        respond_with_error(exchange, "DENIED",
                           "the Host header must be localhost or an IP address, not '%.100s'",
                           host);
    else if (!is_origin_welcome(exchange, host))
        respond_with_error(exchange, "DENIED", "pages of other origins may not use this port");
    else if (!(caller = identify(exchange, audience)))
        ask_for_token(exchange, audience);
    else if (!registry_is_admin(services_of(exchange)->registry, caller))
        respond_with_error(exchange, "DENIED", "user %u is no longer among `admins`", caller->uid);
    else
        exchange->caller = caller_copy(caller);
    return !exchange->response;
}

void serve_login(struct exchange *exchange)
{
    const char *code =
        MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, "code");
    const struct login *login = credentials_redeem(&exchange->peer->web->credentials, code,
                                                   loop_now(services_of(exchange)->loop));
    if (!login) {
        respond_with_sign_in(exchange);
        return;
    }
    respond_with_key(exchange, login->key.text);
    add_header(exchange, MHD_HTTP_HEADER_SET_COOKIE,
               "%s=%s; Max-Age=2592000; HttpOnly; SameSite=Lax", cookie_name_of(exchange).text,
               login->cookie.text);
}
