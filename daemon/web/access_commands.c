/* The requests, on the Unix socket, that give access to the port. */
#include "daemon/web/state.h"

static bool end_if_listening(const struct web *web, struct arguments *arguments)
{
    if (web->port.fd < 0)
        arguments_refuse(arguments, "ERR",
                         "the daemon has no TCP port open; add this line to its config: "
                         "listen: 127.0.0.1:9470");
    return arguments_end(arguments);
}

static void console(const struct services *services, struct arguments *arguments)
{
    struct web *web = services->web;
    if (!end_if_listening(web, arguments))
        return;
    const struct caller *admin = arguments->request->caller;
    union tcp_address address = tcp_address_to_reach(web->bound);
    char *host = tcp_address_text(&address);
    char *link =
        format_string("http://%s/login?code=%s", host,
                      credentials_invite(&web->credentials, admin, loop_now(services->loop)));
    log_info("user %u has asked for a link to the console", admin->uid);
    answer_bytes(arguments->request, slice_of(link));
    free(link);
    free(host);
}

static void token(const struct services *services, struct arguments *arguments)
{
    struct credentials *credentials = &services->web->credentials;
    bool rotates = take_keyword(arguments, "ROTATE");
    if (!end_if_listening(services->web, arguments))
        return;
    struct buffer error = {0};
    if (rotates && !credentials_rotate(credentials, &error)) {
        answer_error(arguments->request, "STORE", "%s", buffer_string(&error));
        buffer_free(&error);
        return;
    }
    if (rotates)
        log_info("user %u has replaced the API's token", arguments->request->caller->uid);
    answer_bytes(arguments->request, slice_of(credentials->token.text));
}

const struct command access_commands[] = {
    {"CONSOLE", "CONSOLE", console, .for_admins = true},
    {"TOKEN", "TOKEN [ROTATE]", token, .for_admins = true},
    {0},
};
