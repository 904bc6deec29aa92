/* The library's reply parser, and the texts that embedded pools and the daemon exchange. */
#include <stdlib.h>

#include "client/embedded/settings_text.h"
#include "client/reply.h"
#include "common/figures.h"
#include "tests/fuzz/fuzz.h"

#define CPUS 4

static void check_figures(struct slice text)
{
    static struct figures figures, total;
    if (!figures_parse(text, &figures))
        return;
    struct buffer again = {0};
    figures_format(&again, &figures);
    assert(slices_equal(text, (struct slice){again.data, again.size}));
    buffer_free(&again);
    total = figures;
    figures_add(&total, &figures);
    figures_subtract(&total, &figures);
}

static void check_outcome(bool accepted, const struct settings *settings, struct buffer *error)
{
    if (accepted)
        assert(settings->pool.max >= 1 && settings->pool.core <= settings->pool.max);
    else
        assert(error->size > 0);
    buffer_free(error);
}

static void check_settings(struct slice text)
{
    struct settings settings;
    struct buffer error = {0};
    check_outcome(settings_from_daemon(text, CPUS, &settings, &error), &settings, &error);
    char *words = strndup(text.data, text.size);
    check_outcome(settings_from_caller(words, CPUS, &settings, &error), &settings, &error);
    free(words);
}

static void check_replies(struct slice input)
{
    struct reply reply, early;
    for (ssize_t size; (size = reply_read(input, &reply)) > 0;) {
        assert((size_t)size <= input.size);
        assert(reply.text.data > input.data);
        assert(reply.text.size + 2 <= (size_t)(input.data + size - reply.text.data));
        assert((reply.code != EXECUTOR_OK) == (input.data[0] == '-'));
        assert(reply_read((struct slice){input.data, (size_t)size - 1}, &early) == 0);
        input = (struct slice){input.data + size, input.size - (size_t)size};
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    check_replies(input);
    check_figures(input);
    check_settings(input);
    return 0;
}
