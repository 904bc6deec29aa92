/* mk/starved.mk links these around the calls that can run out of memory. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>

#include "tests/e2e/starved/starved.h"

static atomic_long calls_left;
static atomic_bool starving, lasting, struck;

void famine_begin(long call, bool for_good)
{
    calls_left = call;
    lasting = for_good;
    struck = false;
    starving = true;
}

bool famine_end(void)
{
    starving = false;
    return struck;
}

static bool fails(void)
{
    if (!starving)
        return false;
    long left = --calls_left;
    if (left > 0 || (left < 0 && !lasting))
        return false;
    struck = true;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, failure, parameters, arguments)                                           \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type failing_##name parameters __asm__("__wrap_" #name);                                       \
    type failing_##name parameters                                                                 \
    {                                                                                              \
        return fails() ? (failure) : real_##name arguments;                                        \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(void *, realloc, NULL, (void *block, size_t size), (block, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t size), (text, size))
WRAP(int, vasprintf, -1, (char **text, const char *format, va_list list), (text, format, list))
WRAP(FILE *, fopen, NULL, (const char *path, const char *mode), (path, mode))
WRAP(int, socket, -1, (int domain, int type, int protocol), (domain, type, protocol))
WRAP(int, eventfd, -1, (unsigned count, int flags), (count, flags))
WRAP(int, pthread_create, EAGAIN,
     (pthread_t * thread, const pthread_attr_t *options, void *(*run)(void *), void *argument),
     (thread, options, run, argument))

int failing_asprintf(char **text, const char *format, ...) __asm__("__wrap_asprintf");

int failing_asprintf(char **text, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    int size = failing_vasprintf(text, format, list);
    va_end(list);
    return size;
}
