#include "common/text.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

#define LAST_CODE_POINT 0x10ffff

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* `write` gets each character with its code point, and each stray byte with WEOF. */
static void each_character(struct buffer *out, struct slice text,
                           void (*write)(struct buffer *, struct slice, wint_t))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8_locale);
    locale_t previous = uselocale(utf8_locale);
    for (size_t at = 0, size; at < text.size; at += size) {
        wchar_t code = 0;
        size = mbrtowc(&code, text.data + at, text.size - at, &(mbstate_t){0});
        bool valid = size <= text.size - at && code <= LAST_CODE_POINT;
        size = valid && size ? size : 1;
        write(out, (struct slice){text.data + at, size}, valid ? (wint_t)code : WEOF);
    }
    uselocale(previous);
}

static bool is_control(wint_t code)
{
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_text;
}

static void write_printable(struct buffer *out, struct slice bytes, wint_t code)
{
    if (code == '\n' || code == '\r' || code == '\t')
        buffer_append_string(out, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
    else if (code == WEOF || is_control(code))
        for (size_t i = 0; i < bytes.size; i++)
            buffer_printf(out, "\\x%02x", (unsigned char)bytes.data[i]);
    else
        buffer_append(out, bytes.data, bytes.size);
}

static void write_utf8(struct buffer *out, struct slice bytes, wint_t code)
{
    if (code == WEOF)
        bytes = slice_of("\xef\xbf\xbd");
    buffer_append(out, bytes.data, bytes.size);
}

static void write_on_one_line(struct buffer *out, struct slice bytes, wint_t code)
{
    write_utf8(out, is_control(code) ? slice_of(" ") : bytes, code);
}

void text_append_line(struct buffer *out, struct slice text)
{
    each_character(out, text, write_on_one_line);
}

void text_append_printable(struct buffer *out, struct slice text)
{
    each_character(out, text, write_printable);
}

void text_append_utf8(struct buffer *out, struct slice text)
{
    each_character(out, text, write_utf8);
}
