#include "daemon/config/socket_path.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <yaml.h>

#include "daemon/base/memory.h"

#define LARGEST_FILE (4 * MIB)
#define DEEPEST 32
#define KEY "socket"

/* A walk through YAML events that follows only the top-level mapping. */
struct search {
    int depth;
    bool at_value; /* of the top-level mapping, rather than at a key */
    bool at_socket;
    json_t *anchors; /* scalars, by name */
    bool stated;
    bool merges; /* a top-level << may hide the key */
    char *value; /* NULL if it is not text */
};

static const char *text_of(struct search *search, const yaml_event_t *event)
{
    if (event->type == YAML_ALIAS_EVENT)
        return json_string_value(
            json_object_get(search->anchors, (char *)event->data.alias.anchor));
    if (event->type != YAML_SCALAR_EVENT)
        return NULL;
    const char *text = (char *)event->data.scalar.value,
               *anchor = (char *)event->data.scalar.anchor;
    if (anchor)
        json_object_set_new(search->anchors, anchor, json_string(text));
    return text;
}

static void take_top_level_node(struct search *search, const char *text)
{
    if (!search->at_value) {
        search->at_socket = text && strcmp(text, KEY) == 0 && !search->stated;
        search->stated |= search->at_socket;
        search->merges |= text && strcmp(text, "<<") == 0;
    } else if (search->at_socket && text && *text) {
        search->value = must(strdup(text));
    }
    search->at_value = !search->at_value;
}

static void take_event(struct search *search, const yaml_event_t *event)
{
    yaml_event_type_t type = event->type;
    bool opens = type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
    bool closes = type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
    const char *text = text_of(search, event);
    if (search->depth == 1 && !closes)
        take_top_level_node(search, text);
    search->depth += opens - closes;
}

/* Returns whether the first document was read to its end. */
static bool search_yaml(struct search *search, struct slice yaml)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        out_of_memory();
    yaml_parser_set_input_string(&parser, (const unsigned char *)yaml.data, yaml.size);
    search->anchors = must(json_object());
    bool ended = false;
    for (yaml_event_t event;
         !ended && search->depth <= DEEPEST && yaml_parser_parse(&parser, &event);) {
        take_event(search, &event);
        ended = event.type == YAML_DOCUMENT_END_EVENT || event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    json_decref(search->anchors);
    yaml_parser_delete(&parser);
    return ended;
}

/* For broken YAML: the key's line is read by itself, so that no neighbour can spoil it. */
static void search_own_line(struct search *search, struct slice yaml)
{
    const char *end = yaml.data + yaml.size;
    for (const char *line = yaml.data, *stop; line < end; line = stop + 1) {
        stop = memchr(line, '\n', (size_t)(end - line)) ?: end;
        if (strncmp(line + (*line == '"' || *line == '\''), KEY, strlen(KEY)) != 0)
            continue;
        struct search alone = {0};
        search_yaml(&alone, (struct slice){line, (size_t)(stop - line)});
        search->stated |= alone.stated || line[strlen(KEY)] == ':';
        if (alone.value) {
            free(search->value);
            search->value = alone.value;
            return;
        }
    }
}

static int read_config(const char *path, struct buffer *content)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    char *room = must(buffer_reserve(content, LARGEST_FILE + 1));
    content->size = fread(room, 1, LARGEST_FILE, file);
    room[content->size] = '\0';
    int error = ferror(file) ? -errno : 0;
    fclose(file);
    return error;
}

static char *beside(const char *config_path, const char *path)
{
    const char *slash = path[0] == '/' ? NULL : strrchr(config_path, '/');
    return format_string("%.*s%s", slash ? (int)(slash - config_path) + 1 : 0, config_path, path);
}

bool config_socket_path(const char *config_path, char **socket, struct buffer *error)
{
    struct buffer content = {0};
    struct search search = {0};
    int failure = read_config(config_path, &content);
    struct slice yaml = {content.data, content.size};
    if (!failure && !search_yaml(&search, yaml))
        search_own_line(&search, yaml);
    buffer_free(&content);

    bool unclear = !search.value && (search.stated || search.merges);
    if (failure)
        buffer_printf(error, "cannot read %s: %s", config_path, strerror(-failure));
    else if (unclear)
        buffer_printf(error, "%s: cannot tell which socket it names; give the path with -s",
                      config_path);
    else
        *socket = search.value ? beside(config_path, search.value) : NULL;
    free(search.value);
    return !failure && !unclear;
}
