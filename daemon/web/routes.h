/* Which command each method and path stands for. */
#pragma once

#include "daemon/web/exchange.h"

#define MOST_PARAMETERS 8

enum parameter_kind {
    PARAMETER_TEXT,
    PARAMETER_NUMBER,
    PARAMETER_DURATION, /* with a unit; the command gets milliseconds */
    PARAMETER_FLAG,
    PARAMETER_WAIT, /* a flag or a duration: go on to RESULT */
};

/* Of the query. Their words follow the route's own, in the order of the table. */
struct parameter {
    const char *name;
    const char *keyword; /* before the value; or NULL */
    enum parameter_kind kind;
};

enum body_kind {
    BODY_NONE,
    BODY_PAYLOAD,
    BODY_SETTINGS, /* a JSON object */
};

enum reply_kind {
    REPLY_JSON,
    REPLY_ID, /* or the result, after a wait */
    REPLY_BYTES,
    REPLY_METRICS,
};

enum audience {
    FOR_BEARERS,
    FOR_BROWSERS, /* a session's cookie will do */
    FOR_ANYONE,
};

struct route {
    const char *method;
    /* One segment may be the subject: * for any text, or # for a task's id. */
    const char *path;
    const char *command; /* its words, with * for the subject */
    struct parameter parameters[MOST_PARAMETERS];
    enum body_kind body;
    enum reply_kind reply;
    enum audience audience;
    void (*serve)(struct exchange *exchange); /* in place of a command */
};

/* Sets the exchange's route, subject and caller, or else responds. */
void route_request(struct exchange *exchange, const char *method);
