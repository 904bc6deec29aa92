#include "daemon/config/database.h"

#include "daemon/base/memory.h"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void append_harmless_parameters(struct buffer *out, const char *query)
{
    static const char *const harmless[] = {"host=", "hostaddr=", "port=", "dbname=", "user="};
    char separator = '?';
    for (size_t size; *query; query += size) {
        size = strcspn(++query, "&");
        for (size_t i = 0; i < COUNT_OF(harmless); i++) {
            if (starts_with(query, harmless[i])) {
                buffer_printf(out, "%c%.*s", separator, (int)size, query);
                separator = '&';
            }
        }
    }
}

/* NULL if it is in doubt where the password ends. Part of it could then pass for a host's name. */
static char *without_secrets(const char *url)
{
    const char *rest = strstr(url, "://") + strlen("://"), *at = strrchr(rest, '@');
    if (at && at != rest + strcspn(rest, "@/?"))
        return NULL;
    struct buffer shown = {0};
    buffer_append(&shown, url, (size_t)(rest - url));
    if (at) {
        buffer_append(&shown, rest, strcspn(rest, ":@"));
        rest = at;
    }
    buffer_append(&shown, rest, strcspn(rest, "?"));
    append_harmless_parameters(&shown, rest + strcspn(rest, "?"));
    char *text = must(strdup(buffer_string(&shown)));
    buffer_free(&shown);
    return text;
}

/* Anywhere but in a parameter of its own, it would be shown as part of a name. */
static bool has_stray_password(const char *url, const char *shown)
{
    const char *first = strcasestr(url, "password=");
    return first && (first < url + strcspn(url, "?") || strcasestr(shown, "password="));
}

/* Taken for a path, it would start a database of its own, and put a password in the log. */
static bool is_mistyped_url(const char *text)
{
    static const char *const signs[] = {"://",        "postgresql:", "postgres:", "postgresql//",
                                        "postgres//", "password=",   "host=",     "dbname="};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strcasestr(text, signs[i]))
            return true;
    return strchr(text + strcspn(text, ":"), '@');
}

void read_database(struct loader *loader, const struct entry *entry)
{
    struct config *config = loader->config;
    const char *text = read_text(loader, entry);
    if (!text)
        return;
    if (starts_with(text, "postgresql://") || starts_with(text, "postgres://")) {
        config->database_url = must(strdup(text));
        config->database = without_secrets(text);
        if (!config->database)
            REPORT(loader, entry->value,
                   "this URL is ambiguous; inside a user, password or parameter, write %%40 for @, "
                   "%%2F for / and %%3F for ?");
        else if (has_stray_password(text, config->database))
            REPORT(loader, entry->value,
                   "password= is out of place in this URL; the first parameter follows a ?, and "
                   "each of the others an &");
    } else if (is_mistyped_url(text)) {
        REPORT(loader, entry->value,
               "database is a file's path, or a URL; begin a URL with postgresql://");
    } else {
        config->database = read_path(loader, entry);
    }
}
