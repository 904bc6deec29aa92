#include "daemon/config/string_list.h"

#include "daemon/base/memory.h"

static size_t count_of(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

char **string_list_copy(char *const *list)
{
    size_t count = count_of(list);
    char **copy = NEW_ARRAY(char *, count + 1);
    while (count--)
        copy[count] = must(strdup(list[count]));
    return copy;
}

bool string_list_equal(char *const *a, char *const *b)
{
    size_t count = count_of(a);
    if (count != count_of(b))
        return false;
    while (count--)
        if (strcmp(a[count], b[count]) != 0)
            return false;
    return true;
}

void string_list_free(char **list)
{
    for (size_t count = count_of(list); count--;)
        free(list[count]);
    free(list);
}
