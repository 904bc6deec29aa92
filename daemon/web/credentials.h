/* Who may use the port. Scripts have the token, which is kept in a file. A browser trades a link
 * that works once for a session, which is kept in memory. */
#pragma once

#include "daemon/registry/request.h"

#define SECRET_LENGTH 64 /* hexadecimal digits */

struct secret {
    char text[SECRET_LENGTH + 1];
};

struct login {
    struct caller admin; /* who asked for the link */
    bool begun;
    int64_t end_ns;
    struct secret code;
    /* A browser sends a cookie to every port of its host. So the cookie opens only the console's
     * files, and the API takes the key, which the page keeps. */
    struct secret cookie, key;
    struct login *prev, *next;
};

/* Zeroed to start. */
struct credentials {
    char *path; /* NULL until loaded */
    struct secret token;
    struct caller daemon; /* whom the token stands for */
    struct login *logins; /* oldest first */
};

/* Reads the token's file, or creates it. These two give the reason for a failure in `error`. */
bool credentials_load(struct credentials *credentials, const char *database, struct buffer *error);
/* Replaces the token, and ends every link and session. */
bool credentials_rotate(struct credentials *credentials, struct buffer *error);
void credentials_free(struct credentials *credentials);

/* Returns a link's code. What these return lasts until the next link or rotation. */
const char *credentials_invite(struct credentials *credentials, const struct caller *admin,
                               int64_t now_ns);
/* These take NULL, and return NULL unless the secret is in force. */
const struct login *credentials_redeem(struct credentials *credentials, const char *code,
                                       int64_t now_ns);
const struct caller *credentials_of_bearer(struct credentials *credentials, const char *bearer,
                                           int64_t now_ns);
const struct caller *credentials_of_cookie(struct credentials *credentials, const char *cookie,
                                           int64_t now_ns);

/* The caller frees the copy's groups. */
struct caller caller_copy(const struct caller *caller);
