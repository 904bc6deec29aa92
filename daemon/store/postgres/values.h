/* Parameters and results in PostgreSQL's binary format. */
#pragma once

#include <postgresql/libpq-fe.h>

#include "daemon/store/backend.h"

#define MOST_PARAMETERS 8

/* Zeroed to start. link_send() empties it. */
struct parameters {
    int count;
    Oid types[MOST_PARAMETERS]; /* 0 leaves it to the statement */
    struct buffer values[MOST_PARAMETERS];
    bool is_null[MOST_PARAMETERS];
};

void put_number(struct parameters *parameters, int64_t number);
/* Stops at the largest that PostgreSQL can add a time to. */
void put_limit(struct parameters *parameters, uint64_t limit);
/* These take NULL. */
void put_text(struct parameters *parameters, const char *text);
void put_bytes(struct parameters *parameters, const void *data, size_t size);
void put_blob(struct parameters *parameters, const struct blob *blob);
void put_numbers(struct parameters *parameters, const uint64_t *numbers, size_t count);
void put_texts(struct parameters *parameters, const char *const *texts, size_t count);
/* As rows of `tasks`, whose type has the OID `type`. */
void put_task(struct parameters *parameters, const struct store_row *row);
void put_tasks(struct parameters *parameters, Oid type, const struct store_row *rows, size_t count);
/* Likewise, as the type `outcome`. */
void put_outcome(struct parameters *parameters, const struct store_row *row);
void put_outcomes(struct parameters *parameters, Oid type, const struct store_row *rows,
                  size_t count);

/* One row of a result, read from left to right. */
struct fields {
    const PGresult *result;
    int row, column;
};

/* For a bigint. NULL reads as 0. */
int64_t next_number(struct fields *fields);
/* Borrowed from the result; or NULL. */
const char *next_text(struct fields *fields);
struct blob *next_blob(struct fields *fields);
/* For a field of the type `tasks`. Its host goes in `claim`. Returns its queue's name, to free. */
char *next_task(struct fields *fields, struct task_record *task);
