#include "daemon/config/names.h"

static struct name *find(const struct name *table, const char *text)
{
    struct name *name;
    HASH_FIND_STR(table, text, name);
    return name;
}

void *names_get(const struct name *table, const char *text)
{
    struct name *name = find(table, text);
    return name ? name->value : NULL;
}

void *names_put(struct name **table, const char *text, const void *value)
{
    struct name *name = find(*table, text);
    if (!name) {
        size_t size = strlen(text);
        name = must(calloc(1, sizeof *name + size + 1));
        memcpy(name->text, text, size + 1);
        HASH_ADD_KEYPTR(hh, *table, name->text, size, name);
    }
    void *before = name->value;
    name->value = (void *)value;
    return before;
}

void names_free(struct name *table, void (*free_value)(void *))
{
    struct name *name = table;
    HASH_CLEAR(hh, table);
    for (struct name *next; name; name = next) {
        next = name->hh.next;
        if (free_value)
            free_value(name->value);
        free(name);
    }
}
