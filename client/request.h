/* Building requests, and running one whose reply the caller keeps. */
#pragma once

#include "client/exchange.h"

#define MOST_WORDS 20
#define LONGEST_NUMBER sizeof "-9223372036854775808"

/* A request of a few words. It borrows its strings, and must not be copied. */
struct request {
    size_t count;
    struct slice words[MOST_WORDS];
    char digits[MOST_WORDS][LONGEST_NUMBER];
};

void request_start(struct request *request, const char *command);
void request_add_bytes(struct request *request, const void *data, size_t size);
void request_add(struct request *request, const char *word);
void request_add_number(struct request *request, int64_t number);
/* Adds the option's name and its value, unless that is 0. */
void request_add_option(struct request *request, const char *name, int64_t value);
void request_write(const struct request *request, struct buffer *out);

/* Runs an exchange of one request, of which the caller has set the writing and the rules. Copies
 * the reply to `out`, if that is not NULL. */
enum executor_code request_run(executor_client *client, struct exchange exchange,
                               struct executor_bytes *out);
