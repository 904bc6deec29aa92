#include "client/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const code_names[] = {
    [EXECUTOR_OK] = "OK",
    [EXECUTOR_BUSY] = "BUSY",
    [EXECUTOR_SHUTDOWN] = "SHUTDOWN",
    [EXECUTOR_NOTFOUND] = "NOTFOUND",
    [EXECUTOR_DENIED] = "DENIED",
    [EXECUTOR_TOOBIG] = "TOOBIG",
    [EXECUTOR_DEADLOCK] = "DEADLOCK",
    [EXECUTOR_CONFLICT] = "CONFLICT",
    [EXECUTOR_STORE] = "STORE",
    [EXECUTOR_TIMEOUT] = "TIMEOUT",
    [EXECUTOR_ERR] = "ERR",
    [EXECUTOR_FAILED] = "FAILED",
    [EXECUTOR_DISCARDED] = "DISCARDED",
    [EXECUTOR_EXPIRED] = "EXPIRED",
    [EXECUTOR_CANCELLED] = "CANCELLED",
    [EXECUTOR_OUTCOME_UNKNOWN] = "OUTCOME_UNKNOWN",
    [EXECUTOR_NO_DAEMON] = "NO_DAEMON",
    [EXECUTOR_NO_MEMORY] = "NO_MEMORY",
    [EXECUTOR_INVALID] = "INVALID",
    [EXECUTOR_PROTOCOL] = "PROTOCOL",
};

/* The key holds each thread's message. Its destructor is in libc, so that it stays
 * valid if the library is unloaded. */
static pthread_key_t message_key;
static bool have_message_key;
static _Thread_local enum executor_code last_code;

const char *executor_code_name(enum executor_code code)
{
    return (size_t)code < COUNT_OF(code_names) ? code_names[code] : "?";
}

enum executor_code error_code_of(struct slice line)
{
    const char *space = memchr(line.data, ' ', line.size);
    size_t size = space ? (size_t)(space - line.data) : line.size;
    for (enum executor_code code = EXECUTOR_BUSY; code <= EXECUTOR_CANCELLED; code++)
        if (strlen(code_names[code]) == size && memcmp(code_names[code], line.data, size) == 0)
            return code;
    return EXECUTOR_ERR;
}

static void create_message_key(void)
{
    have_message_key = pthread_key_create(&message_key, free) == 0;
}

static void keep_message(char *message)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_message_key);
    if (!have_message_key) {
        free(message);
        return;
    }
    free(pthread_getspecific(message_key));
    if (pthread_setspecific(message_key, message) != 0)
        free(message);
}

enum executor_code error_set(enum executor_code code, const char *format, ...)
{
    char *message;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    va_end(arguments);
    keep_message(message);
    last_code = code;
    return code;
}

enum executor_code error_no_memory(void)
{
    return error_set(EXECUTOR_NO_MEMORY, "out of memory");
}

const char *executor_last_error(void)
{
    const char *message = last_code && have_message_key ? pthread_getspecific(message_key) : NULL;
    return message ?: executor_code_name(last_code);
}
