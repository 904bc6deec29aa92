/* The terminal, through curses. What does not fit is cut, and never wraps. */
#pragma once

#include <jansson.h>

#include "common/buffer.h"

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_BAR,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_CHART,
};

enum key {
    PRESSED_NOTHING,
    PRESSED_OTHER, /* or the window changed its size */
    PRESSED_QUIT,  /* or the terminal has gone */
    PRESSED_UP,
    PRESSED_DOWN,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_HOME,
    PRESSED_END,
};

/* False if there is no terminal whose cursor can be placed. */
bool screen_open(void);
void screen_close(void);
enum key screen_await_key(int timeout_ms);

int screen_width(void);
int screen_height(void);
/* A frame is drawn between these. */
void screen_begin(void);
void screen_show(void);

/* Part of one row. */
struct span {
    int y, x, width;
};

/* Fills the span. The text is escaped, so it may be anyone's. */
void screen_print(struct span span, enum style style, const char *format, ...) PRINTF_LIKE(3);
/* The last numbers of the array, ending at the right and scaled to the highest, which it returns.
 */
double screen_sparkline(struct span span, enum style style, const json_t *numbers);
