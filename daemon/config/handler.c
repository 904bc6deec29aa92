/* Reads the keys of an executor's handler. Those of other kinds of handler have no effect. */
#include <curl/curl.h>
#include <strings.h>

#include "daemon/config/definition.h"

static char **read_argv(struct loader *loader, const struct entry *entry)
{
    struct entry *items = read_items(loader, entry);
    char **argv = NEW_ARRAY(char *, node_entry_count(entry->value) + 2), **end = argv;
    for (const struct entry *item = items; item->value; item++)
        *end++ = must(strdup(item->value->text));
    free(items);
    const char *key = entry->key->text;
    if (entry->value->kind == NODE_SCALAR && strpbrk(entry->value->text, " \t\n"))
        REPORT(loader, entry->value,
               "%s is not run by a shell; write a list: [program, argument] or [sh, -c, \"...\"]",
               key);
    else if (entry->value->kind == NODE_LIST && (!entry->value->entries || (*argv && !**argv)))
        REPORT(loader, entry->value, "%s names no program; write [program, argument]", key);
    return argv;
}

/* The URL is not quoted, since it may hold a password. */
static char *read_url(struct loader *loader, const struct entry *entry)
{
    const char *text = read_text(loader, entry);
    if (!text)
        return NULL;
    CURLU *url = must(curl_url());
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
    curl_url_cleanup(url);
    if (strncasecmp(text, "http://", strlen("http://")) != 0 &&
        strncasecmp(text, "https://", strlen("https://")) != 0)
        REPORT(loader, entry->value, "http takes a URL; begin it with http:// or https://");
    else if (code != CURLUE_OK)
        REPORT(loader, entry->value, "the URL is not valid (%s); write https://host:port/path",
               curl_url_strerror(code));
    return must(strdup(text));
}

static char **list_variables(struct loader *loader, const struct node *at,
                             const struct name *environment)
{
    char **variables = NEW_ARRAY(char *, HASH_COUNT(environment) + 1), **end = variables;
    for (const struct name *name = environment; name; name = name->hh.next) {
        if (loader_spend(loader, at, strlen(name->value)))
            *end++ = format_string("%s=%s", name->text, (char *)name->value);
    }
    return variables;
}

static const struct entry *optional(const struct definition *definition, enum key key)
{
    return is_unset(definition->keys[key]) ? NULL : definition->keys[key];
}

static void read_hosted(struct loader *loader, const struct definition *definition,
                        const struct entry *entry, struct handler_config *handler)
{
    struct name *environment = read_environment(loader, definition);
    handler->env = list_variables(loader, entry->key, environment);
    if (handler->kind == HANDLER_HTTP) {
        handler->url = read_url(loader, entry);
        handler->headers = read_headers(loader, optional(definition, KEY_HEADERS), environment);
        handler->unix_socket = read_socket_path(loader, optional(definition, KEY_UNIX_SOCKET));
        handler->ca_file = read_path(loader, optional(definition, KEY_CA_FILE));
    } else if (handler->kind == HANDLER_PLUGIN) {
        handler->plugin = read_path(loader, entry);
    } else {
        handler->argv = read_argv(loader, entry);
    }
    names_free(environment, NULL);
}

void read_handler(struct loader *loader, const struct definition *definition,
                  struct handler_config *handler)
{
    enum handler_kind kind = definition->handler.kind;
    *handler = kind == HANDLER_WORKER ? definition->handler : (struct handler_config){.kind = kind};
    handler->dir = read_path(loader, optional(definition, KEY_DIR)) ?: must(strdup(loader->folder));
    if (kind != HANDLER_NONE)
        read_hosted(loader, definition, definition->keys[kind], handler);
    handler->argv = handler->argv ?: NEW(char *);
    handler->env = handler->env ?: NEW(char *);
    handler->headers = handler->headers ?: NEW(char *);
}
