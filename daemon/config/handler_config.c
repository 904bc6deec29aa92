#include "daemon/base/memory.h"
#include "daemon/config/config.h"
#include "daemon/config/string_list.h"

static bool strings_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool handler_secrets_differ(const struct handler_config *a, const struct handler_config *b)
{
    return a->kind == b->kind && a->kind != HANDLER_NONE &&
           !(string_list_equal(a->env, b->env) && string_list_equal(a->headers, b->headers) &&
             strings_equal(a->url, b->url));
}

bool handler_config_equal(const struct handler_config *a, const struct handler_config *b)
{
    return a->kind == b->kind && string_list_equal(a->argv, b->argv) &&
           strings_equal(a->dir, b->dir) && string_list_equal(a->env, b->env) &&
           a->start_timeout_ns == b->start_timeout_ns && a->max_tasks == b->max_tasks &&
           a->max_memory == b->max_memory && strings_equal(a->plugin, b->plugin) &&
           strings_equal(a->url, b->url) && string_list_equal(a->headers, b->headers) &&
           strings_equal(a->unix_socket, b->unix_socket) && strings_equal(a->ca_file, b->ca_file);
}

static char *copy_string(const char *text)
{
    return text ? must(strdup(text)) : NULL;
}

void handler_config_copy(struct handler_config *to, const struct handler_config *from)
{
    *to = *from;
    to->argv = string_list_copy(from->argv);
    to->dir = copy_string(from->dir);
    to->env = string_list_copy(from->env);
    to->plugin = copy_string(from->plugin);
    to->url = copy_string(from->url);
    to->headers = string_list_copy(from->headers);
    to->unix_socket = copy_string(from->unix_socket);
    to->ca_file = copy_string(from->ca_file);
}

void handler_config_free(struct handler_config *config)
{
    string_list_free(config->argv);
    free(config->dir);
    string_list_free(config->env);
    free(config->plugin);
    free(config->url);
    string_list_free(config->headers);
    free(config->unix_socket);
    free(config->ca_file);
    *config = (struct handler_config){0};
}
