/* How the registry answers whoever asked, without knowing the wire. Loop thread only. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/spelling.h"

struct caller {
    uid_t uid;
    pid_t pid;
    gid_t *groups; /* the primary one too */
    size_t group_count;
    pid_t handler_group; /* its process group, if it descends from a handler; else 0 */
    bool gone;           /* reads no more answers */
};

enum answer_kind {
    ANSWER_WORD,
    ANSWER_INTEGER,
    ANSWER_BYTES,
    ANSWER_ERROR,
};

struct answer {
    enum answer_kind kind;
    const char *word; /* or the error's code */
    int64_t number;
    struct slice bytes; /* or the error's text */
    uint64_t result_of; /* the task, if RESULT would give this answer again; else 0 */
};

/* A caller's later requests wait while the loads of its earlier ones add up to LOAD_FULL. */
#define LOAD_FULL (8 * MIB)
#define LOAD_OF_LOOKUP (LOAD_FULL / 16)

/* Gets exactly one answer, which frees it. Its callbacks never call back into the registry. */
struct request {
    const struct caller *caller;
    void (*deliver)(struct request *request, const struct answer *answer);
    void (*set_load)(struct request *request, size_t load);
    /* Set by the registry during a wait that ends when the caller goes: answers at once. */
    void (*abandon)(void *waiter);
    void *waiter;
};

void answer_word(struct request *request, const char *word);
void answer_integer(struct request *request, int64_t number);
void answer_bytes(struct request *request, struct slice bytes);
/* Takes over the reference to `json`. */
void answer_json(struct request *request, json_t *json);
void answer_error(struct request *request, const char *code, const char *format, ...)
    PRINTF_LIKE(3);
/* An error that reads: problem 'typed'; did you mean best? */
void answer_unknown_name(struct request *request, const char *code, const char *problem,
                         const struct suggestion *suggestion);

/* Sets `abandon`, and calls it now if the caller has gone already. */
void request_on_abandon(struct request *request, void (*abandon)(void *waiter), void *waiter);

/* Any bytes as a JSON string. */
json_t *json_text(struct slice text);
json_t *json_text_or_null(const char *text);
json_t *json_count(uint64_t count);
/* Null for 0. */
json_t *json_count_or_null(uint64_t count);
/* These take NULL, and give 0 or NULL for a field that is missing or of another type. */
uint64_t json_count_at(const json_t *object, const char *name);
const char *json_string_at(const json_t *object, const char *name);

struct json_field {
    const char *name;
    json_t *value;
};

/* Takes over the values. */
json_t *json_of_fields(const struct json_field *fields, size_t count);

/* The arguments for "%.*s" that quote a caller's word, cut to a readable length. */
#define QUOTED(slice) (int)MIN((slice).size, 200), (slice).data
