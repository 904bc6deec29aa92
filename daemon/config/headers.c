/* The headers of an http handler. Their values are secret, so no message quotes them. */
#include <ctype.h>
#include <strings.h>

#include "daemon/config/definition.h"
#include "daemon/config/file.h"

#define TOKEN_CHARACTERS LETTERS_AND_DIGITS "!#$%&'*+-.^_`|~"
#define VARIABLE_CHARACTERS LETTERS_AND_DIGITS "_"

enum {
    SOURCE_FILE,
    SOURCE_ENV,
    SOURCE_PREFIX,
    SOURCE_KEYS
};
static const char *const source_keys[] = {"file", "env", "prefix", NULL};

struct header {
    struct loader *loader;
    const struct name *environment;
    struct buffer line;
};

static void append_secret(struct header *header, const struct node *at, struct slice secret)
{
    if (loader_spend(header->loader, at, secret.size))
        buffer_append(&header->line, secret.data, secret.size);
}

static void append_variable(struct header *header, const struct node *at, const char *name)
{
    const char *value = names_get(header->environment, name) ?: getenv(name);
    if (value && *value)
        append_secret(header, at, slice_of(value));
    else
        REPORT(header->loader, at,
               "the variable %.60s is %s; set it in env, env_file or the daemon's environment",
               name, value ? "empty" : "not set");
}

static void append_file(struct header *header, const struct entry *entry)
{
    char *path = read_path(header->loader, entry);
    if (!path)
        return;
    struct buffer content = {0};
    int error = file_read(path, &content);
    const char *text = error ? NULL : file_text(&content);
    size_t size = text ? strlen(text) : 0;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    if (error)
        REPORT(header->loader, entry->value, "cannot read %.300s: %s", path,
               file_error_text(error));
    else if (!size)
        REPORT(header->loader, entry->value,
               "%.300s is empty or not text; put the value in it as one line of UTF-8", path);
    else
        append_secret(header, entry->value, (struct slice){text, size});
    buffer_free(&content);
    free(path);
}

/* ${NAME} is a variable, and $${ is a plain ${. */
static void append_template(struct header *header, const struct node *node)
{
    for (const char *at = node->text; *at;) {
        if (strncmp(at, "${", 2) != 0) {
            buffer_append(&header->line, at, 1);
            at += strncmp(at, "$${", 3) == 0 ? 2 : 1;
            continue;
        }
        size_t size = strspn(at + 2, VARIABLE_CHARACTERS);
        if (!size || at[2 + size] != '}') {
            REPORT(header->loader, node, "${ must begin ${NAME}; write $${ to send it as it is");
            return;
        }
        char *name = must(strndup(at + 2, size));
        append_variable(header, node, name);
        free(name);
        at += size + strlen("${}");
    }
}

static void append_source(struct header *header, const struct node *source)
{
    const struct entry *keys[SOURCE_KEYS] = {0};
    bool unknown = false;
    for (const struct entry *entry = source->entries; entry; entry = entry->next) {
        int key = find_key(source_keys, entry->key);
        if (key >= 0)
            keys[key] = entry;
        unknown = unknown || key < 0;
    }
    if (unknown || !keys[SOURCE_FILE] == !keys[SOURCE_ENV]) {
        REPORT(header->loader, source,
               "a header's value is text, {file: PATH} or {env: NAME}; "
               "only prefix may be added to those");
        return;
    }
    buffer_append_string(&header->line, read_text(header->loader, keys[SOURCE_PREFIX]) ?: "");
    append_file(header, keys[SOURCE_FILE]);
    const char *variable = read_text(header->loader, keys[SOURCE_ENV]);
    if (variable)
        append_variable(header, keys[SOURCE_ENV]->value, variable);
}

static bool check_header_name(struct loader *loader, const struct node *key)
{
    if (!*key->text || key->text[strspn(key->text, TOKEN_CHARACTERS)])
        REPORT(loader, key, "this is no header's name; use letters, digits and -");
    else if (strcasecmp(key->text, "Content-Length") == 0 ||
             strcasecmp(key->text, "Transfer-Encoding") == 0)
        REPORT(loader, key, "%s follows from the payload; remove it", key->text);
    else
        return true;
    return false;
}

static bool has_control_character(const char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && *text != '\t')
            return true;
    return false;
}

static char *read_header(struct loader *loader, const struct entry *entry,
                         const struct name *environment)
{
    struct header header = {.loader = loader, .environment = environment};
    buffer_printf(&header.line, "%s: ", entry->key->text);
    if (entry->value->kind == NODE_SCALAR)
        append_template(&header, entry->value);
    else if (entry->value->kind == NODE_MAPPING)
        append_source(&header, entry->value);
    else
        REPORT(loader, entry->value, "a header's value cannot be a list; join it with commas");
    char *line = must(strdup(buffer_string(&header.line)));
    buffer_free(&header.line);
    if (has_control_character(line))
        REPORT(loader, entry->value,
               "the value of %.60s holds a line break or control character; make it one line",
               entry->key->text);
    return line;
}

char **read_headers(struct loader *loader, const struct entry *headers,
                    const struct name *environment)
{
    const struct node *mapping = read_mapping(loader, headers);
    char **lines = NEW_ARRAY(char *, node_entry_count(mapping) + 1), **end = lines;
    for (const struct entry *entry = mapping->entries; entry; entry = entry->next) {
        if (check_header_name(loader, entry->key) && loader_spend(loader, entry->key, 0))
            *end++ = read_header(loader, entry, environment);
    }
    return lines;
}
