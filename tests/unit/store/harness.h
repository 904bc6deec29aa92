/* A store with its loop, in a folder of its own. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/store/store.h"

/* Later than any test runs, so that only a sweep's `now_ms` reaches it. */
#define FUTURE_MS INT64_C(9000000000000)
#define LARGE_PAYLOAD 20000

struct harness {
    char *folder, *path;
    const char *url; /* from TEST_POSTGRES_URL: the store is there, and not at `path` */
    struct loop *loop;
    struct store *store;
    struct store_queue *queue;
    struct owned *owned;
};

int harness_setup(void **state);
int harness_teardown(void **state);
#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, harness_setup, harness_teardown)

/* Whatever the functions below return is freed at teardown. */
const char *path_in(struct harness *h, const char *name);
struct blob *read_file(struct harness *h, const char *path);
void write_file(const char *path, long offset, const void *data, size_t size);

/* Returns NULL, or why the store did not open. */
const char *try_open(struct harness *h);
void open_store(struct harness *h);
void close_store(struct harness *h);
void reopen(struct harness *h);
/* Runs SQL on a connection of its own, and returns the last row's first column. */
int64_t run_sql(const char *path, const char *text);

struct blob *text_blob(const char *text);
/* Bytes that depend on `seed`. */
struct blob *pattern_blob(size_t size, uint64_t seed);
void assert_blob(const struct blob *blob, const char *text);
void assert_same_blob(const struct blob *a, const struct blob *b);
void assert_contains(const char *text, const char *part);

struct task_record *new_task(struct harness *h, const char *payload);
struct store_op *new_op(struct harness *h, enum store_op_kind kind);
struct store_op *id_op(struct harness *h, enum store_op_kind kind, uint64_t id);
struct store_op *task_op(struct harness *h, enum store_op_kind kind,
                         const struct task_record *task);
/* Settles a copy of `task` as its next attempt. */
struct store_op *settle_op(struct harness *h, const struct task_record *task, enum task_state state,
                           const char *output, int64_t time_ms);
struct store_op *fetch_op(struct harness *h, uint32_t count);
struct store_op *sweep_op(struct harness *h, int64_t now_ms, int64_t keep_ms, uint64_t keep_bytes);

struct store_op *submit(struct harness *h, struct store_op *op);
void wait_until_idle(struct harness *h);
/* Submits and waits. */
struct store_op *run(struct harness *h, struct store_op *op);
struct store_op *run_ok(struct harness *h, struct store_op *op);
struct task_record *append(struct harness *h, struct task_record *task);
/* With payload and output; NULL if there is no such task. */
const struct task_record *look_up(struct harness *h, uint64_t id);
/* Turns the loop until the condition holds, and fails after half a minute. */
void wait_for(struct harness *h, bool (*condition)(struct harness *h));

size_t count_rows(const struct store_row *rows);
void assert_id_list(const struct store_row *rows, const uint64_t *ids);
#define assert_ids(rows, ...) assert_id_list(rows, (const uint64_t[]){__VA_ARGS__, 0})
/* From TEST_SEED, or else fixed; printed. */
unsigned choose_seed(void);
