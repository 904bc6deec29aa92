/* Each of these decides an exchange's response, and is called at most once for it. */
#pragma once

#include "daemon/web/exchange.h"

#define HTML_TYPE "text/html; charset=utf-8"

/* Copies `body`. */
void respond(struct exchange *exchange, unsigned status, const char *type, struct slice body);
/* Takes over `json`. */
void respond_with_json(struct exchange *exchange, unsigned status, json_t *json);
/* `code` is one of the protocol's, UNAUTHORIZED or METHOD. */
void respond_with_error(struct exchange *exchange, const char *code, const char *format, ...)
    PRINTF_LIKE(3);
void respond_with_answer(struct exchange *exchange, const struct answer *answer);

/* After one of the above. */
void add_header(struct exchange *exchange, const char *name, const char *format, ...)
    PRINTF_LIKE(3);
/* Adds the Content-Security-Policy, with `sources` as all that the page may use. */
void confine_page(struct exchange *exchange, const char *sources);
