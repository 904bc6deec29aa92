/* One run of a subcommand: what was typed, and the ways to ask the daemon. */
#pragma once

#include <jansson.h>

#include "cli/options.h"
#include "client/executor.h"

struct invocation {
    struct arguments arguments; /* without the subcommand's name */
    executor_client *client;
};

static inline bool given(const struct invocation *run, enum option_id id)
{
    return run->arguments.text[id] != NULL;
}

/* The word at `index`, or NULL. */
static inline const char *word_at(const struct invocation *run, size_t index)
{
    return index < run->arguments.count ? run->arguments.words[index] : NULL;
}

/* Makes the client. Returns an exit status. */
int invocation_open(struct invocation *run);

/* How long to wait for a task: --timeout, which may be 0, or for ever. */
int64_t wait_timeout_ms(const struct invocation *run);
/* The same for an answer that may be slow to come. Never 0. */
int64_t slow_answer_timeout_ms(const struct invocation *run);
struct executor_submit_options submit_options(const struct invocation *run);

/* A request that borrows its strings. Start one with WORDS("PAUSE", name). */
struct words {
    const char *items[12]; /* ends in NULL */
    char digits[24];       /* room for one number */
};

#define WORDS(...) ((struct words){.items = {__VA_ARGS__}})

size_t words_count(const struct words *words);
void words_add(struct words *words, const char *word);
void words_add_number(struct words *words, int64_t number);
/* Adds both, unless `value` is NULL. */
void words_add_pair(struct words *words, const char *name, const char *value);

/* Parses and frees the reply of a call that returned `code`. Returns an exit status, and has
 * reported why if that is not 0. */
int take_json(enum executor_code code, struct executor_bytes *reply, json_t **json);
/* The same, and prints it: as it is with --json. */
int print_reply(const struct invocation *run, enum executor_code code, struct executor_bytes *reply,
                void (*print_for_people)(json_t *));
int print_query(const struct invocation *run, const struct words *request,
                void (*print_for_people)(json_t *));
/* Sends a request that is never repeated, and prints its answer as a line. */
int send_and_print(const struct invocation *run, const char *const *words, size_t count);
/* Parses and frees a reply, which may be zeroed. NULL if it is not JSON. */
json_t *parse_reply(struct executor_bytes *reply);

/* Calls `act` for each word, once all are known to be ids. Returns the worst exit status. */
int for_each_id(const struct invocation *run, int (*act)(const struct invocation *, int64_t id));
