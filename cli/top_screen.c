#include "cli/top_screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <term.h>
#include <unistd.h>
#include <wchar.h>

#include "common/text.h"
#include "daemon/base/memory.h"

#define LEVELS 8
#define DEFAULT_COLOR (-1)
#define CONTROL(letter) ((letter)&0x1f)

static const struct {
    attr_t attributes;
    short color;
} styles[] = {
    [STYLE_PLAIN] = {A_NORMAL, DEFAULT_COLOR}, [STYLE_STRONG] = {A_BOLD, DEFAULT_COLOR},
    [STYLE_FAINT] = {A_DIM, DEFAULT_COLOR},    [STYLE_BAR] = {A_REVERSE, DEFAULT_COLOR},
    [STYLE_GOOD] = {A_NORMAL, COLOR_GREEN},    [STYLE_WARNING] = {A_BOLD, COLOR_YELLOW},
    [STYLE_BAD] = {A_BOLD, COLOR_RED},         [STYLE_CHART] = {A_NORMAL, COLOR_CYAN},
};

static SCREEN *screen;
static bool utf8, colored;

static void choose_colors(void)
{
    colored = !*(getenv("NO_COLOR") ?: "") && has_colors() && start_color() == OK &&
              use_default_colors() == OK;
    for (short style = 1; colored && style < (short)COUNT_OF(styles); style++)
        init_pair(style, styles[style].color, DEFAULT_COLOR);
}

static bool can_place_cursor(void)
{
    int found;
    if (setupterm(NULL, STDOUT_FILENO, &found) != OK)
        return false;
    bool can = cursor_address != NULL;
    del_curterm(cur_term);
    return can;
}

bool screen_open(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !can_place_cursor())
        return false;
    setlocale(LC_CTYPE, "");
    utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return false;
    cbreak();
    noecho();
    keypad(stdscr, true);
    curs_set(0);
    choose_colors();
    return true;
}

void screen_close(void)
{
    endwin();
    delscreen(screen);
}

enum key screen_await_key(int timeout_ms)
{
    static const struct {
        int key, letter;
        enum key meaning;
    } bindings[] = {
        {'Q', 'q', PRESSED_QUIT},
        {KEY_UP, 'k', PRESSED_UP},
        {KEY_DOWN, 'j', PRESSED_DOWN},
        {KEY_PPAGE, 'b', PRESSED_PAGE_UP},
        {KEY_NPAGE, ' ', PRESSED_PAGE_DOWN},
        {KEY_HOME, 'g', PRESSED_HOME},
        {KEY_END, 'G', PRESSED_END},
    };
    timeout(timeout_ms);
    int key = getch();
    if (key == ERR)
        return isatty(STDIN_FILENO) ? PRESSED_NOTHING : PRESSED_QUIT;
    if (key == CONTROL('L'))
        clearok(curscr, true);
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        if (key == bindings[i].key || key == bindings[i].letter)
            return bindings[i].meaning;
    return PRESSED_OTHER;
}

int screen_width(void)
{
    return COLS;
}

int screen_height(void)
{
    return LINES;
}

void screen_begin(void)
{
    erase();
}

void screen_show(void)
{
    refresh();
}

/* Appends the first character of `text` as this terminal can show it, and returns its width. */
static int take_character(const char **text, struct buffer *out)
{
    wchar_t wide = (unsigned char)**text;
    int size = utf8 ? mbtowc(&wide, *text, MB_CUR_MAX) : 1;
    int width = size > 0 && (utf8 || wide < 0x80) ? wcwidth(wide) : -1;
    if (width < 0)
        buffer_append_string(out, "?");
    else
        buffer_append(out, *text, size);
    *text += MAX(size, 1);
    return abs(width);
}

static void put(struct span span, enum style style, const char *text)
{
    int room = MIN(span.width, COLS - span.x);
    struct buffer fitted = {0};
    for (int width; *text; room -= width) {
        size_t size = fitted.size;
        if ((width = take_character(&text, &fitted)) > room) {
            fitted.size = size;
            break;
        }
    }
    buffer_printf(&fitted, "%*s", MAX(room, 0), "");
    attrset(styles[style].attributes | (colored ? COLOR_PAIR(style) : 0));
    mvaddstr(span.y, span.x, buffer_string(&fitted));
    buffer_free(&fitted);
}

void screen_print(struct span span, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    struct buffer escaped = {0};
    text_append_printable(&escaped, slice_of(text));
    put(span, style, buffer_string(&escaped));
    buffer_free(&escaped);
    free(text);
}

double screen_sparkline(struct span span, enum style style, const json_t *numbers)
{
    static const char *const marks[2][LEVELS] = {
        {"_", ".", ":", "-", "=", "+", "*", "#"},
        {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
    };
    size_t count = json_array_size(numbers), shown = MIN(count, (size_t)MAX(span.width, 0));
    double peak = 0;
    for (size_t i = count - shown; i < count; i++)
        peak = fmax(peak, json_number_value(json_array_get(numbers, i)));
    for (size_t i = count - shown; i < count; i++) {
        /* Only zero gets the lowest mark. */
        double number = json_number_value(json_array_get(numbers, i));
        int level = number > 0 ? (int)ceil(number / peak * (LEVELS - 1)) : 0;
        put((struct span){span.y, span.x + span.width - (int)(count - i), 1},
            level ? style : STYLE_FAINT, marks[utf8][level]);
    }
    return peak;
}
