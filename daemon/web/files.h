/* The console's files, which mk/web.mk compiles in from the folder console/. */
#pragma once

#include <stddef.h>

struct console_file {
    const char *name;
    size_t size;
    const char *data;
};

/* Ends in a zeroed entry. */
extern const struct console_file console_files[];

struct exchange;

/* The file that the exchange's subject names; without one, the console's page. */
void serve_file(struct exchange *exchange);
/* 401, with a page that says how to get a link. */
void respond_with_sign_in(struct exchange *exchange);
/* A page that hands the session's key to the console. */
void respond_with_key(struct exchange *exchange, const char *key);
