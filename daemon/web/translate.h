/* Turns an exchange's path, query and body into the words of a command. */
#pragma once

#include "daemon/web/exchange.h"

/* Zeroed to start. The words also borrow from the exchange. */
struct translation {
    struct words words;
    char *owned[MOST_WORDS];
    bool overflowed;
};

/* Returns false if it has responded with a mistake. */
bool translate(struct exchange *exchange, struct translation *translation);
void translation_free(struct translation *translation);
