#include "daemon/config/lookalikes.h"

#define HAS(what) "this line has " what "; type a plain one instead"
#define INVISIBLE "this line has an invisible character; type it again"

static const struct {
    const char *character, *mistake;
} lookalikes[] = {
    {"\u00a0", HAS("a no-break space")},
    {"\u202f", HAS("a no-break space")},
    {"\u3000", HAS("a full-width space")},
    {"\uff1a", HAS("a full-width colon")},
    {"\uff0c", HAS("a full-width comma")},
    {"\u2018", HAS("a typographic quote")},
    {"\u201c", HAS("a typographic quote")},
    {"\u201e", HAS("a typographic quote")},
    {"\u2013", HAS("a long dash")},
    {"\u2014", HAS("a long dash")},
    {"\u200b", INVISIBLE},
    {"\ufeff", INVISIBLE},
};

const char *lookalike_at_start(struct slice text)
{
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++) {
        size_t size = strlen(lookalikes[i].character);
        if (text.size >= size && memcmp(text.data, lookalikes[i].character, size) == 0)
            return lookalikes[i].mistake;
    }
    return NULL;
}

const char *lookalike_in(struct slice text)
{
    const char *mistake = NULL;
    for (size_t i = 0; i < text.size && !mistake; i++)
        if (text.data[i] & 0x80)
            mistake = lookalike_at_start((struct slice){text.data + i, text.size - i});
    return mistake;
}
