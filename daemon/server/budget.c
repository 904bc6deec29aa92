#include "daemon/server/budget.h"

/* Up to this, the limit on connections is limit enough. So ordinary requests are never refused. */
#define UNCOUNTED (64 * KIB)

/* One user may have a share, and all users three. Admins may go on to four. */
static const char *why_no_room(const struct account *account, uint64_t more)
{
    uint64_t share = LARGEST_BATCH + 4 * registry_config(account->registry)->max_payload;
    uint64_t shares = registry_is_admin(account->registry, account->caller) ? 4 : 3;
    if (*account->claimed_by_user + more > share)
        return "this user has too many bytes in unfinished requests and batches";
    if (account->budget->claimed + more > shares * share)
        return "the daemon holds too many bytes of unfinished requests and batches";
    return NULL;
}

const char *budget_claim(const struct account *account, uint64_t *claim, uint64_t size)
{
    if (size <= UNCOUNTED)
        size = 0;
    const char *refusal = size > *claim ? why_no_room(account, size - *claim) : NULL;
    if (refusal) {
        log_limited(&account->budget->log, "refused a request of user %u: %s", account->caller->uid,
                    refusal);
        return refusal;
    }
    *account->claimed_by_user += size - *claim;
    account->budget->claimed += size - *claim;
    *claim = size;
    return NULL;
}
