/* The layout of `executorctl top`: a title, notices, the executors, and the selected one's charts.
 * In a small window the least important parts give way first. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "cli/output.h"
#include "cli/top.h"
#include "cli/top_screen.h"

#define GAP 2
#define TREND_PIECE 6
#define FEWEST_ROWS_BESIDE_CHARTS 5
#define MOST_FINDINGS 3

struct cell {
    char text[48];
    enum style style;
};

PRINTF_LIKE(2) static struct cell cell_of(enum style style, const char *format, ...)
{
    struct cell cell = {.style = style};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cell.text, sizeof cell.text, format, arguments);
    va_end(arguments);
    return cell;
}

/* At most five characters. */
static struct cell amount(double number, enum style unless_zero)
{
    const char *prefix = " kMGTPE";
    enum style style = number > 0 ? unless_zero : STYLE_FAINT;
    if (number < 9999.5)
        return cell_of(style, "%.*f", number < 9.95 && number != floor(number), number);
    for (; number >= 999.5 && prefix[1]; prefix++)
        number /= 1000;
    return cell_of(style, "%.*f%c", number < 99.95, number, *prefix);
}

static struct cell duration(double ms)
{
    if (ms < 999.5)
        return cell_of(STYLE_PLAIN, "%.*fms", ms < 0.095 ? 2 : ms < 9.95, ms);
    if (ms < 99950)
        return cell_of(STYLE_PLAIN, "%.1fs", ms / 1e3);
    return ms < 6e6 ? cell_of(STYLE_PLAIN, "%.0fm", ms / 6e4)
                    : cell_of(STYLE_PLAIN, "%.0fh", ms / 36e5);
}

static struct cell state_cell(const json_t *executor, const char *field)
{
    const char *state = text_field(executor, field);
    bool broken = strcmp(state, "degraded") == 0 || strcmp(state, "breaker_open") == 0;
    enum style style = strcmp(state, "running") == 0 ? STYLE_GOOD : STYLE_WARNING;
    return cell_of(broken ? STYLE_BAD : style, "%.*s", (int)strcspn(state, "_"), state);
}

static struct cell count_cell(const json_t *executor, const char *field)
{
    return amount(json_number_value(json_object_get(executor, field)), STYLE_PLAIN);
}

static struct cell trouble_cell(const json_t *executor, const char *field)
{
    return amount((double)number_field(executor, field), STYLE_WARNING);
}

static struct cell rejected_cell(const json_t *executor, const char *field)
{
    return amount((double)(number_field(executor, field) + number_field(executor, "discarded")),
                  STYLE_WARNING);
}

static struct cell busy_cell(const json_t *executor, const char *field)
{
    int64_t active = number_field(executor, field);
    return cell_of(active ? STYLE_PLAIN : STYLE_FAINT, "%s/%s", amount((double)active, 0).text,
                   count_cell(executor, "threads").text);
}

static struct cell waiting_cell(const json_t *executor, UNUSED const char *field)
{
    return amount((double)top_waiting(executor), STYLE_STRONG);
}

static struct cell p95_cell(const json_t *executor, const char *field)
{
    const json_t *p95 = json_object_get(json_object_get(executor, field), "p95_ms");
    return p95 ? duration(json_number_value(p95)) : cell_of(STYLE_FAINT, "-");
}

static const struct figure {
    const char *heading;
    struct cell (*cell)(const json_t *executor, const char *field);
    const char *field;
    int rank; /* the order in which they get room */
} figures[] = {
    {"STATE", state_cell, "state", 1},
    {"BUSY", busy_cell, "active", 2},
    {"MAX", count_cell, "max", 8},
    {"IN/S", count_cell, "arrival_rate", 3},
    {"DONE/S", count_cell, "completion_rate", 4},
    {"WAIT95", p95_cell, "recent_wait", 6},
    {"RUN95", p95_cell, "recent_run_time", 9},
    {"REJECT", rejected_cell, "rejected", 5},
    {"FAIL", trouble_cell, "failed", 7},
    {"WAITING", waiting_cell, NULL, 0},
};

#define FIGURES COUNT_OF(figures)
/* The trend gets a piece before the figures of these ranks, and what is left at the end. */
#define TREND_RANKS (1 << 5 | 1 << 7 | 1 << 8)

/* Widths. Those after the name include the gap before them, and 0 leaves the column out. */
struct columns {
    int name, figures[FIGURES], trend;
};

struct room {
    int left;
    bool full;
};

static int width_of(const struct figure *figure, const json_t *executors)
{
    size_t width = MAX(strlen(figure->heading), 5);
    for (size_t i = 0; i < json_array_size(executors); i++)
        width = MAX(width, strlen(figure->cell(json_array_get(executors, i), figure->field).text));
    return (int)width;
}

/* Gives 0 from the first width that does not fit. */
static int take_room(struct room *room, int width)
{
    room->full |= width > room->left;
    room->left -= room->full ? 0 : width;
    return room->full ? 0 : width;
}

static struct columns fit_columns(const json_t *executors)
{
    size_t longest = strlen("NAME");
    for (size_t i = 0; i < json_array_size(executors); i++)
        longest = MAX(longest, strlen(text_field(json_array_get(executors, i), "name")));
    struct columns columns = {MIN((int)longest, MAX(screen_width() / 3, 8)), .trend = 0};
    struct room room = {screen_width() - 1 - columns.name, false};
    for (int rank = 0; rank < (int)FIGURES; rank++) {
        if (TREND_RANKS & 1 << rank)
            columns.trend += take_room(&room, GAP + TREND_PIECE);
        for (size_t i = 0; i < FIGURES; i++)
            if (figures[i].rank == rank)
                columns.figures[i] = take_room(&room, GAP + width_of(&figures[i], executors));
    }
    columns.trend += columns.trend ? room.left : 0;
    return columns;
}

static struct span whole_row(int y)
{
    return (struct span){y, 0, screen_width()};
}

/* Draws the headings if `executor` is NULL. Returns the span that is left for the trend. */
static struct span draw_figures(const struct columns *columns, int y, const json_t *executor)
{
    int x = 1 + columns->name + GAP;
    for (size_t i = 0; i < FIGURES; i++) {
        const struct figure *figure = &figures[i];
        int width = MAX(columns->figures[i] - GAP, 0);
        struct cell cell = executor ? figure->cell(executor, figure->field)
                                    : cell_of(STYLE_BAR, "%s", figure->heading);
        screen_print((struct span){y, x, width}, cell.style, "%*s",
                     figure->cell == state_cell ? 0 : width, cell.text);
        x += columns->figures[i];
    }
    return (struct span){y, x, MAX(columns->trend - GAP, 0)};
}

static void draw_name(int y, int width, const char *name, bool selected)
{
    /* Long names tend to differ at their ends. */
    int size = (int)strlen(name), head = size > width ? (width - 1) / 2 : size;
    screen_print((struct span){y, 0, 1 + width}, selected ? STYLE_STRONG : STYLE_PLAIN,
                 "%c%.*s%s%s", selected ? '>' : ' ', head, name, size > width ? "~" : "",
                 size > width ? name + size - (width - head - 1) : "");
}

static void draw_list(const struct top *top, int y)
{
    const json_t *executors = top_executors(top);
    struct columns columns = fit_columns(executors);
    screen_print(whole_row(y), STYLE_BAR, " NAME");
    screen_print(draw_figures(&columns, y++, NULL), STYLE_BAR, "TREND");
    for (size_t i = top->first_row; i < top->first_row + top->rows; i++, y++) {
        const json_t *executor = json_array_get(executors, i);
        const char *name = text_field(executor, "name");
        draw_name(y, columns.name, name, i == top->selected);
        screen_sparkline(draw_figures(&columns, y, executor), STYLE_CHART,
                         json_object_get(top->trends, name));
    }
}

static const struct chart {
    const char *label, *column;
    enum style style;
} charts[] = {
    {"in/s", "arrivals", STYLE_CHART},      {"done/s", "completions", STYLE_GOOD},
    {"busy", "active", STYLE_CHART},        {"waiting", "waiting", STYLE_CHART},
    {"wait95", "wait_p95_ms", STYLE_CHART}, {"reject/s", "rejections", STYLE_WARNING},
    {"fail/s", "failures", STYLE_BAD},
};

static void draw_chart(int y, const struct chart *chart, const json_t *series)
{
    enum {
        LABEL = 10,
        PEAK = 12
    };
    int width = screen_width() - LABEL - PEAK;
    double peak = screen_sparkline((struct span){y, LABEL, width}, chart->style,
                                   json_object_get(series, chart->column));
    struct cell cell = strstr(chart->column, "_ms") && peak > 0 ? duration(peak) : amount(peak, 0);
    screen_print((struct span){y, 0, LABEL}, STYLE_PLAIN, " %s", chart->label);
    screen_print((struct span){y, LABEL + MAX(width, 0), PEAK}, STYLE_FAINT, " peak %s", cell.text);
}

static void draw_charts(const struct top *top, int y)
{
    const json_t *executor = json_array_get(top_executors(top), top->selected);
    screen_print(whole_row(y++), STYLE_BAR,
                 " %s: %s, %score %" PRId64 ", max %" PRId64 ", queue %" PRId64
                 "; a mark is a second",
                 text_field(executor, "name"), text_field(executor, "handler"),
                 json_is_true(json_object_get(executor, "durable")) ? "durable, " : "",
                 number_field(executor, "core"), number_field(executor, "max"),
                 number_field(executor, "queue"));
    for (size_t i = 0; i < COUNT_OF(charts); i++)
        draw_chart(y++, &charts[i], top->series);
}

/* Takes a row from the top of what is free, unless there is no text or little room. */
static void draw_notice(int *y, int bottom, enum style style, const char *label, const char *text)
{
    if (*text && bottom - *y > 2)
        screen_print(whole_row((*y)++), style, " %s: %s", label, text);
}

static void draw_notices(const struct top *top, int *y, int bottom)
{
    const json_t *selected = json_array_get(top_executors(top), top->selected);
    if (top->outage) {
        draw_notice(y, bottom, STYLE_BAD, "Trying again", top->outage);
        return;
    }
    draw_notice(y, bottom, STYLE_BAD, "The store is failing",
                text_field(top->status, "store_error"));
    draw_notice(y, bottom, STYLE_WARNING, "The config file is not in force",
                text_field(top->status, "config_error"));
    draw_notice(y, bottom, STYLE_WARNING, text_field(selected, "name"),
                text_field(selected, "reason"));
}

/* The daemon's own are among the notices. Worst first, in at most `rows`; returns the rows used. */
static int draw_findings(const struct top *top, int bottom, int rows)
{
    const json_t *shown[MOST_FINDINGS];
    int count = 0;
    for (size_t i = 0; i < json_array_size(top->findings) && count < MIN(rows, MOST_FINDINGS); i++)
        if (*text_field(json_array_get(top->findings, i), "executor"))
            shown[count++] = json_array_get(top->findings, i);
    for (int i = 0; i < count; i++) {
        const char *severity = text_field(shown[i], "severity");
        enum style style = strcmp(severity, "info") == 0 ? STYLE_PLAIN : STYLE_WARNING;
        screen_print(whole_row(bottom - count + i),
                     strcmp(severity, "critical") == 0 ? STYLE_BAD : style, " doctor %s: %s",
                     text_field(shown[i], "executor"), text_field(shown[i], "summary"));
    }
    return count;
}

static void draw_title(const struct top *top)
{
    char clock[sizeof "00:00:00"];
    struct tm local;
    strftime(clock, sizeof clock, "%T", localtime_r(&(time_t){time(NULL)}, &local));
    if (top->outage)
        screen_print(whole_row(0), STYLE_BAD, " NO DAEMON: these figures are old");
    else
        screen_print(whole_row(0), STYLE_STRONG, " executord%s, pid %" PRId64 ", revision %" PRId64,
                     json_is_true(json_object_get(top->status, "stopping")) ? " is stopping" : "",
                     number_field(top->status, "pid"), number_field(top->status, "revision"));
    if (screen_width() >= 60)
        screen_print((struct span){0, screen_width() - (int)sizeof clock, sizeof clock},
                     STYLE_FAINT, "%s", clock);
}

static void draw_footer(const struct top *top, int y)
{
    size_t count = json_array_size(top_executors(top));
    if (count == 0)
        screen_print(whole_row(y), STYLE_FAINT, " no executors   q quit");
    else
        screen_print(whole_row(y), STYLE_FAINT, " %zu-%zu of %zu   q quit   up/down select",
                     top->first_row + 1, top->first_row + top->rows, count);
}

static void scroll_to_selection(struct top *top, size_t count, int room)
{
    top->rows = MIN(count, (size_t)MAX(room, 1));
    top->first_row = MIN(MIN(top->first_row, top->selected), count - top->rows);
    if (count && top->selected >= top->first_row + top->rows)
        top->first_row = top->selected + 1 - top->rows;
}

void top_draw(struct top *top)
{
    size_t count = json_array_size(top_executors(top));
    bool has_footer = screen_height() >= 6;
    int y = screen_height() >= 3, bottom = screen_height() - has_footer;
    int least = 1 + (int)MIN(count, FEWEST_ROWS_BESIDE_CHARTS), panel = 2 + (int)COUNT_OF(charts);
    screen_begin();
    draw_title(top);
    draw_notices(top, &y, bottom);
    bottom -= top->outage ? 0 : draw_findings(top, bottom, bottom - y - least);
    bool has_charts = count && bottom - y - panel >= least;
    scroll_to_selection(top, count, bottom - y - 1 - (has_charts ? panel : 0));
    draw_list(top, screen_height() > 1 ? y : -1); /* a single row has no room for headings */
    if (has_charts)
        draw_charts(top, y + 2 + (int)top->rows);
    if (has_footer)
        draw_footer(top, screen_height() - 1);
    screen_show();
}
