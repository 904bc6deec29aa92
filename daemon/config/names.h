/* A table from names to pointers that keeps the order of insertion. NULL is an empty one. */
#pragma once

#include "daemon/base/containers.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct name {
    void *value;
    UT_hash_handle hh;
    char text[];
};

/* NULL if the name is not there. */
void *names_get(const struct name *table, const char *text);
/* Copies the name. Returns the value that it had before, or NULL. */
void *names_put(struct name **table, const char *text, const void *value);
/* `free_value` may be NULL. */
void names_free(struct name *table, void (*free_value)(void *));
