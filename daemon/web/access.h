/* Decides from a request's headers whether it is served, and for whom. */
#pragma once

#include "daemon/web/routes.h"

/* Sets the exchange's caller. Returns false if it has responded with a refusal. */
bool admit(struct exchange *exchange, enum audience audience);
/* Trades a link's code for a session. */
void serve_login(struct exchange *exchange);
