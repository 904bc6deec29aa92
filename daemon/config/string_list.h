/* Arrays of strings that end in NULL. These functions read a NULL array as an empty one. */
#pragma once

#include <stdbool.h>

char **string_list_copy(char *const *list);
bool string_list_equal(char *const *a, char *const *b);
void string_list_free(char **list);
