/* What the libFuzzer targets share. Each fuzz_NAME.c is a program; `make fuzz` runs them. */
#pragma once

#include <assert.h>
#include <stdint.h>

#include "common/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline bool slices_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* sandbox.c: what every file that a fuzzed config names holds. */
extern struct slice named_file;
