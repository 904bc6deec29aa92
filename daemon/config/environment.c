/* A handler's variables: those of env_file, then env of its types, then its own env. */
#include "daemon/config/definition.h"
#include "daemon/config/env_file.h"
#include "daemon/config/file.h"

/* Each file is read, and its mistakes reported, once however many executors name it. */
static const struct env_file *load_file(struct loader *loader, const struct node *at,
                                        const char *path)
{
    struct env_file *file = names_get(loader->env_files, path);
    if (file)
        return file;
    file = env_file_read(path);
    names_put(&loader->env_files, path, file);
    if (file->error)
        REPORT(loader, at, "cannot read %.300s: %s", path, file_error_text(file->error));
    for (const struct env_mistake *mistake = file->mistakes; mistake; mistake = mistake->next)
        REPORT(loader, at, "%.300s, line %u: %s", path, mistake->line, mistake->text);
    return file;
}

static void add_file(struct loader *loader, const struct entry *item, struct name **environment)
{
    char *path = read_path(loader, item);
    if (!path)
        return;
    const struct env_file *file = load_file(loader, item->value, path);
    for (const struct name *name = file->variables; name; name = name->hh.next) {
        if (!loader_spend(loader, item->value, sizeof *name + strlen(name->text)))
            break;
        names_put(environment, name->text, name->value);
    }
    free(path);
}

static void add_stated(struct loader *loader, const struct definition *definition,
                       struct name **environment)
{
    if (definition->parent)
        add_stated(loader, definition->parent, environment);
    const struct node *variables = read_mapping(loader, definition->own_keys[KEY_ENV]);
    for (const struct entry *entry = variables->entries; entry; entry = entry->next) {
        if (!*entry->key->text || strchr(entry->key->text, '='))
            REPORT(loader, entry->key, "this is no variable's name; write NAME: value");
        else if (entry->value->kind != NODE_SCALAR)
            REPORT(loader, entry->value, "a variable's value is text; put it in quotes");
        else
            names_put(environment, entry->key->text, entry->value->text);
    }
}

struct name *read_environment(struct loader *loader, const struct definition *definition)
{
    struct name *environment = NULL;
    const struct entry *files = definition->keys[KEY_ENV_FILE];
    struct entry *items = read_items(loader, is_unset(files) ? NULL : files);
    for (const struct entry *item = items; item->value; item++)
        add_file(loader, item, &environment);
    free(items);
    add_stated(loader, definition, &environment);
    return environment;
}
