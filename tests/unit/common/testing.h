/* cmocka, and a scratch folder that is the working folder while a test runs. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/buffer.h"

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" is not in \"%s\"", part, text);                                       \
    } while (0)

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

/* The test's state is the folder's path. */
static inline int scratch_enter(void **state)
{
    char folder[] = "/tmp/executord-test-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return -1;
    *state = getcwd(NULL, 0);
    return 0;
}

static inline int scratch_remove(const char *path, UNUSED const struct stat *status,
                                 UNUSED int type, UNUSED struct FTW *walk)
{
    return remove(path);
}

static inline int scratch_leave(void **state)
{
    int result = chdir("/") | nftw(*state, scratch_remove, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

static inline void write_bytes(const char *path, struct slice bytes)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    assert_int_equal(fclose(file), 0);
}

static inline void write_file(const char *path, const char *text)
{
    write_bytes(path, slice_of(text));
}

static inline void make_folder(const char *path)
{
    assert_int_equal(mkdir(path, 0700), 0);
}

/* Checks the buffer's content, and frees it. */
static inline void assert_written(struct buffer *buffer, const char *expected)
{
    assert_string_equal(buffer_string(buffer), expected);
    buffer_free(buffer);
}

/* Set SEED to repeat a run. */
static inline void seed_random(void)
{
    const char *given = getenv("SEED");
    long seed = given ? strtol(given, NULL, 10) : getpid();
    print_message("SEED=%ld\n", seed);
    srand48(seed);
}
