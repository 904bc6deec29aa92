/* One connection to PostgreSQL, for one thread at a time. Statements are sent in a pipeline, and
 * all that were sent before link_commit() are one transaction and one round trip. The first failure
 * sticks and closes the connection, so a run of calls needs one check at its end. */
#pragma once

#include "daemon/store/postgres/values.h"

struct link {
    const char *url;
    int64_t patience_ns; /* how long the server may stay silent */

    PGconn *connection; /* NULL while it is closed */
    char *failure;      /* one line, without the password; or NULL */
    bool deadlocked;    /* the failure undid the transaction, and another try may work */
    Oid task_type, outcome_type;
    struct statement *prepared;
    struct buffer results; /* PGresult *, of the last commit */
    size_t sent;           /* statements since then */
};

/* Forgets the last failure. */
bool link_connect(struct link *link);
/* Also false if the server has hung up meanwhile. */
bool link_is_open(struct link *link);
void link_close(struct link *link);
void link_fail(struct link *link, const char *format, ...) PRINTF_LIKE(2);

/* Statements are prepared once and found again by the address of `text`. `parameters` may be NULL.
 * Returns the index that its result will have. */
size_t link_send(struct link *link, const char *text, struct parameters *parameters);
/* Lets the server begin on what has been sent. */
void link_flush(struct link *link);
bool link_commit(struct link *link);
/* Valid until the next commit. */
const PGresult *link_result(const struct link *link, size_t index);
/* Sends and commits, and gives the first row, which reads as NULLs after a failure. */
struct fields link_ask(struct link *link, const char *text, struct parameters *parameters);
/* Runs statements at once, outside the pipeline. */
bool link_script(struct link *link, const char *text);

/* schema.c. Connects, and brings the database to the format of the last migration. */
bool link_connect_and_migrate(struct link *link);
