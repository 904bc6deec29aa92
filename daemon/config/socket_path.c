#include "daemon/config/socket_path.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/base/memory.h"
#include "daemon/config/document.h"
#include "daemon/config/file.h"

#define KEY "socket"

struct finding {
    bool stated;
    char *path; /* NULL unless its value is text */
};

/* Returns false if the YAML is too broken to give a tree. */
static bool find_in_yaml(struct slice yaml, struct finding *finding)
{
    struct problems problems = {0};
    struct document document = document_parse(yaml, &problems);
    bool parsed = document.root && document.root->kind == NODE_MAPPING;
    const struct entry *entry;
    DL_FOREACH(parsed ? document.root->entries : NULL, entry) {
        if (finding->stated || strcmp(entry->key->text, KEY) != 0)
            continue;
        finding->stated = true;
        if (*entry->value->text && !node_is_null(entry->value))
            finding->path = must(strdup(entry->value->text));
    }
    struct buffer ignored = {0};
    problems_finish(&problems, "", &ignored);
    buffer_free(&ignored);
    document_free(&document);
    return parsed;
}

static bool starts_with_key(const char *line)
{
    line += strspn(line, "\"'");
    if (strncmp(line, KEY, strlen(KEY)) != 0)
        return false;
    line += strlen(KEY);
    return line[strspn(line, "\"' \t")] == ':';
}

/* Reads the key's line by itself, so that no neighbour can spoil it. */
static void find_in_lines(const char *text, struct finding *finding)
{
    const char *line = text;
    while (*(line += strspn(line, " \t\r\n")) && !starts_with_key(line))
        line += strcspn(line, "\n");
    if (!*line)
        return;
    find_in_yaml((struct slice){line, strcspn(line, "\n")}, finding);
    finding->stated = true;
}

static char *beside(const char *absolute_config, const char *path)
{
    char *folder = path_folder(absolute_config), *joined = path_join(folder, path);
    free(folder);
    return joined;
}

bool config_socket_path(const char *config_path, char **socket, struct buffer *error)
{
    struct buffer content = {0};
    struct finding finding = {0};
    char *absolute = path_absolute(config_path);
    int failure = absolute ? file_read(config_path, &content) : -errno;
    if (absolute && !failure && !find_in_yaml((struct slice){content.data, content.size}, &finding))
        find_in_lines(file_text(&content) ?: buffer_string(&content), &finding);

    bool found = !failure && (finding.path || !finding.stated);
    if (found)
        *socket = finding.path ? beside(absolute, finding.path) : NULL;
    else
        buffer_printf(error, "cannot read the socket's path from %s (%s); give it with -s",
                      config_path, failure ? strerror(-failure) : "its value is not a path");
    free(finding.path);
    free(absolute);
    buffer_free(&content);
    return found;
}
