#include "common/spelling.h"

#include <string.h>

#include "common/macros.h"

#define LONGEST_WORD 48
#define FURTHEST_SUGGESTION 3

struct word {
    char letters[LONGEST_WORD];
    size_t size;
};

/* Not tolower(), which follows the locale of the program that the library is in. */
static bool simplify(const char *text, struct word *word)
{
    for (word->size = 0; *text; text++) {
        if (strchr(" -_", *text))
            continue;
        if (word->size == LONGEST_WORD)
            return false;
        word->letters[word->size++] = *text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text;
    }
    return true;
}

bool spelling_matches(const char *typed, const char *word)
{
    struct word a, b;
    return simplify(typed, &a) && simplify(word, &b) && a.size == b.size &&
           memcmp(a.letters, b.letters, a.size) == 0;
}

int spelling_find(const char *typed, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (spelling_matches(typed, words[i]))
            return i;
    return -1;
}

/* The fewest insertions, deletions, replacements and swaps that turn one into the other. */
static size_t edit_distance(const struct word *a, const struct word *b)
{
    unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a->size; i++) {
        for (size_t j = 0; j <= b->size; j++) {
            int least = (int)(i + j);
            if (i && j) {
                least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                least = MIN(least, cost[i - 1][j - 1] + (a->letters[i - 1] != b->letters[j - 1]));
            }
            if (i > 1 && j > 1 && a->letters[i - 1] == b->letters[j - 2] &&
                a->letters[i - 2] == b->letters[j - 1])
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[a->size][b->size];
}

/* As max is in max_threads. */
static bool begins_with(const struct word *word, const struct word *start)
{
    return start->size >= 3 && start->size <= word->size &&
           memcmp(word->letters, start->letters, start->size) == 0;
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    struct word typed, offered;
    if (!simplify(suggestion->typed, &typed) || !simplify(candidate, &offered))
        return;
    size_t distance = edit_distance(&typed, &offered);
    if (distance > MIN((MAX(typed.size, offered.size) + 1) / 3, FURTHEST_SUGGESTION)) {
        if (!begins_with(&typed, &offered) && !begins_with(&offered, &typed))
            return;
        distance += FURTHEST_SUGGESTION;
    }
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
