/* Error codes, and each thread's last error. */
#pragma once

#include "client/executor.h"
#include "common/buffer.h"

/* Sets what executor_last_error() says on this thread, and returns `code`. */
enum executor_code error_set(enum executor_code code, const char *format, ...) PRINTF_LIKE(2);
enum executor_code error_no_memory(void);

/* The code that one of the daemon's error lines starts with. */
enum executor_code error_code_of(struct slice line);
