/* The store's thread. It makes one batch of all that was handed over while it was busy, has the
 * backend perform it, and posts it back to the loop. These functions are for the loop thread. */
#pragma once

#include <pthread.h>

#include "daemon/store/backend.h"

struct committer;

/* `completed` runs on the loop for each batch, in order. Returns NULL with errno set. */
struct committer *committer_start(struct loop *loop, struct opened_backend backend,
                                  int64_t monotonic_offset_ms,
                                  void (*completed)(void *context, struct batch *batch),
                                  void *context);
/* `meta`, unless NULL, is saved by the same batch. */
void committer_hand_over(struct committer *committer, struct op_list ops,
                         const struct store_meta *meta);
/* The same, while the loop has more to submit before it next waits. */
void committer_hand_over_early(struct committer *committer, struct op_list ops);
void committer_set_clock(struct committer *committer, int64_t monotonic_offset_ms);
/* For when every batch has completed. Takes NULL. */
void committer_stop(struct committer *committer);

/* Starts a thread that takes no signals. Returns 0 or an errno. */
int store_thread_start(pthread_t *thread, const char *name, void *(*start)(void *), void *argument);
