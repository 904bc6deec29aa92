#include "daemon/config/loader.h"

#include <sys/un.h>

#include "daemon/config/file.h"
#include "daemon/config/lookalikes.h"

#define NAME_CHARACTERS LETTERS_AND_DIGITS "_-."
#define LONGEST_SOCKET_PATH (sizeof(((struct sockaddr_un *)0)->sun_path) - 1)
/* Searching all names for every mistake would take quadratic time. */
#define MOST_NAME_SEARCHES 20

bool loader_spend(struct loader *loader, const struct node *node, size_t bytes)
{
    if (loader->spent_bytes > MOST_EXPANDED_BYTES)
        return false;
    loader->spent_bytes += bytes;
    if (loader->spent_bytes <= MOST_EXPANDED_BYTES)
        return true;
    REPORT(loader, node,
           "the executors' arguments, variables and headers come to more than 64 MiB; "
           "give each only what it needs");
    return false;
}

void report_unknown(struct loader *loader, const struct node *node, const char *what,
                    const struct suggestion *suggestion, const char *fix)
{
    if (suggestion->best)
        REPORT(loader, node, "%s \"%.60s\"; did you mean %s?", what, node->text, suggestion->best);
    else
        REPORT(loader, node, "%s \"%.60s\"; %s", what, node->text, fix);
}

void suggest_words(struct suggestion *suggestion, const char *const *words)
{
    while (*words)
        suggestion_offer(suggestion, *words++);
}

void suggest_names(struct loader *loader, struct suggestion *suggestion, const struct name *names)
{
    if (loader->name_searches++ >= MOST_NAME_SEARCHES)
        return;
    for (const struct name *name = names; name; name = name->hh.next)
        suggestion_offer(suggestion, name->text);
}

int find_key(const char *const *words, const struct node *key)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], key->text) == 0)
            return i;
    return -1;
}

static bool check_scalar(struct loader *loader, const struct node *key, const struct node *value)
{
    if (value->kind != NODE_SCALAR)
        REPORT(loader, value, "%.60s cannot take a %s here; write plain text, in quotes if need be",
               key->text, value->kind == NODE_LIST ? "list" : "mapping");
    return value->kind == NODE_SCALAR;
}

const char *read_text(struct loader *loader, const struct entry *entry)
{
    if (!entry || !check_scalar(loader, entry->key, entry->value))
        return NULL;
    if (*entry->value->text && !node_is_null(entry->value))
        return entry->value->text;
    REPORT(loader, entry->key, "%.60s has no value; give it one, or remove the key",
           entry->key->text);
    return NULL;
}

char *read_path(struct loader *loader, const struct entry *entry)
{
    const char *text = read_text(loader, entry);
    if (text && strncmp(text, "~/", 2) == 0) {
        REPORT(loader, entry->value, "~ is not expanded; write the whole path");
        return NULL;
    }
    if (text && (text[0] == '$' || strstr(text, "${"))) {
        REPORT(loader, entry->value, "variables are not expanded here; write the value itself");
        return NULL;
    }
    return text ? path_join(loader->folder, text) : NULL;
}

char *read_socket_path(struct loader *loader, const struct entry *entry)
{
    char *path = read_path(loader, entry);
    if (path && strlen(path) > LONGEST_SOCKET_PATH)
        REPORT(loader, entry->value,
               "a socket's path can have %zu bytes, and %.200s has %zu; choose a shorter one",
               LONGEST_SOCKET_PATH, path, strlen(path));
    return path;
}

static const char *fix_for_mapping(const char *text)
{
    return lookalike_in(slice_of(text))
               ?: strpbrk(text, ":=") ? "write key: value, with a space after the colon"
                                      : "put indented \"key: value\" lines under it";
}

const struct node *read_mapping(struct loader *loader, const struct entry *entry)
{
    static const struct node empty = {.kind = NODE_MAPPING};
    if (entry && entry->value->kind == NODE_MAPPING)
        return entry->value;
    if (entry && !node_is_null(entry->value))
        REPORT(loader, entry->value, "%.60s must be a mapping; %s", entry->key->text,
               fix_for_mapping(entry->value->text));
    return &empty;
}

struct entry *read_items(struct loader *loader, const struct entry *entry)
{
    bool is_list = entry && entry->value->kind == NODE_LIST;
    size_t most = is_list ? node_entry_count(entry->value) : 1;
    struct entry *items = NEW_ARRAY(struct entry, most + 1), *end = items;
    if (is_list) {
        for (const struct entry *item = entry->value->entries; item; item = item->next) {
            if (check_scalar(loader, entry->key, item->value))
                *end++ = (struct entry){.key = entry->key, .value = item->value};
        }
    } else if (read_text(loader, entry)) {
        *end = *entry;
    }
    return items;
}

bool is_valid_name(const char *text)
{
    size_t size = strspn(text, NAME_CHARACTERS);
    return size && size <= LONGEST_NAME && !text[size];
}

bool check_name(struct loader *loader, const struct node *key)
{
    if (is_valid_name(key->text))
        return true;
    REPORT(loader, key, "\"%.60s\" cannot be a name; use 1 to %d letters, digits, _, - and .",
           key->text, LONGEST_NAME);
    return false;
}

bool read_setting(struct loader *loader, const struct setting *setting, const struct node *node,
                  struct setting_value *value)
{
    struct buffer error = {0};
    bool valid = node->kind == NODE_SCALAR && setting_parse(setting, node->text, value, &error);
    if (node->kind != NODE_SCALAR) {
        buffer_printf(&error, "%s cannot be a %s; write ", setting->name,
                      node->kind == NODE_LIST ? "list" : "mapping");
        setting_describe(&error, setting);
    }
    if (!valid)
        REPORT(loader, node, "%s", buffer_string(&error));
    buffer_free(&error);
    return valid;
}
