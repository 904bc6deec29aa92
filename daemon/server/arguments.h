/* Reads a request's words in order. After the first mistake the takes give nothing, and
 * arguments_end() answers with that mistake. */
#pragma once

#include "daemon/registry/request.h"

#define MOST_OPTIONS 12

struct arguments {
    struct request *request;
    const char *usage;
    const struct slice *next, *end;
    const char *code; /* of the mistake, or NULL */
    char *mistake;
    const char *options[MOST_OPTIONS]; /* taken so far */
};

/* Whether `word` is `keyword`, in any case. */
bool word_is(struct slice word, const char *keyword);

bool arguments_remain(const struct arguments *arguments);
/* Takes the next word only if it is this one. */
bool take_keyword(struct arguments *arguments, const char *keyword);
/* The same, where the order is free: to give one twice is a mistake. */
bool take_option(struct arguments *arguments, const char *keyword);
/* `what` names the argument in a mistake. */
struct slice take_word(struct arguments *arguments, const char *what);
int64_t take_number(struct arguments *arguments, const char *what, int64_t least, int64_t most);
struct slice take_executor(struct arguments *arguments);
uint64_t take_id(struct arguments *arguments);
int64_t take_duration_ms(struct arguments *arguments, const char *what);
/* An optional number of milliseconds, as the moment at which it ends; or NEVER. */
int64_t take_timeout(struct arguments *arguments);
/* A word without NUL, for the caller to free; "" after a mistake. */
char *take_string(struct arguments *arguments, const char *what);

void arguments_refuse(struct arguments *arguments, const char *code, const char *format, ...)
    PRINTF_LIKE(3);
/* Returns true if all were read without a mistake. Otherwise it has answered the request. */
bool arguments_end(struct arguments *arguments);
