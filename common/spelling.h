/* Matching the words that people type. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Ignores case, spaces, - and _, so Caller-Runs matches caller_runs. */
bool spelling_matches(const char *typed, const char *word);
/* `words` ends in NULL. Returns the index of the match, or -1. */
int spelling_find(const char *typed, const char *const *words);

/* For "did you mean". Start with only `typed` set, and offer it every candidate. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while none is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
