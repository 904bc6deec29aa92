/* This host's lease in a shared store. A thread with a connection of its own renews it, and passes
 * wake-ups between the hosts. A lease that has run out is never taken up again: the host gets a new
 * one, and every claim under the old one is void. These functions are for any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lease;

/* The latest lease, whether or not it still runs. */
uint32_t lease_id(const struct lease *lease);
/* When work under it has to stop. That is some time before other hosts may take the work over. */
int64_t lease_end_ns(const struct lease *lease);
bool lease_covers(const struct lease *lease, uint32_t claim);
/* An eventfd that counts up when there may be news, and at each try to renew. */
int lease_news_fd(const struct lease *lease);
void lease_renew_now(struct lease *lease);
/* The least that has to be added to `offset_ms` for it to lead from monotonic time to the
 * database's, as of the latest renewal. */
int64_t lease_clock_error_ms(struct lease *lease, int64_t offset_ms);
/* Replaces the JSON object that the other hosts see. */
void lease_report(struct lease *lease, const char *report);
