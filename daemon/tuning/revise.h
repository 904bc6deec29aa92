/* The one way in which an operator's request changes an executor's tuning. */
#pragma once

#include "daemon/tuning/history.h"
#include "daemon/tuning/tuning.h"

/* Notes the difference in the draft, stores the tuning and puts it in force. */
void revise(struct executor *executor, const struct tuning *tuning, struct draft *draft,
            bool force);
/* The same where only the canary differs, so that `force` leaves the other instances alone. */
void revise_canary(struct executor *executor, const struct tuning *tuning, struct draft *draft,
                   bool force);
/* Adds to the draft what revise() would, and changes nothing. */
void revise_draft_only(const struct executor *executor, const struct tuning *tuning,
                       struct draft *draft);
