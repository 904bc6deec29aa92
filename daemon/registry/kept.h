/* What is remembered of tasks that are not durable: their UNIQUE keys, and their outcomes in
 * bounded memory, oldest dropped first. */
#pragma once

#include "daemon/registry/task.h"

struct kept_task {
    struct task_view view; /* owns its blobs */
    UT_hash_handle hh;
};

struct unique_key {
    struct blob *key;
    uint64_t id;
    struct digest digest;
    UT_hash_handle hh;
};

/* For a task that has just ended. */
void kept_add(struct task *task);
struct kept_task *kept_find(const struct registry *registry, uint64_t id);
/* Frees its UNIQUE key too. */
void kept_drop(struct kept_task *kept);

/* For a task that has just been accepted. */
void unique_claim(const struct task *task);
struct unique_key *unique_find(const struct executor *executor, const struct blob *key);
