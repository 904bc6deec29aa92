#include "daemon/observe/phrases.h"

#include <stdio.h>

static const char *rounded(char text[PHRASE_SIZE], double number, const char *unit)
{
    snprintf(text, PHRASE_SIZE, number < 10 ? "%.2g%s" : "%.0f%s", number, unit);
    return text;
}

const char *phrase_number(char text[PHRASE_SIZE], double number)
{
    return rounded(text, number, "");
}

const char *phrase_threads(char text[PHRASE_SIZE], unsigned count)
{
    snprintf(text, PHRASE_SIZE, "%u thread%s", count, count == 1 ? "" : "s");
    return text;
}

const char *phrase_duration(char text[PHRASE_SIZE], double seconds)
{
    if (seconds < 1)
        return rounded(text, seconds < 1e-6 ? 0 : seconds * 1000, "ms");
    if (seconds < 120)
        return rounded(text, seconds, "s");
    return seconds < 7200 ? rounded(text, seconds / 60, "m") : rounded(text, seconds / 3600, "h");
}
