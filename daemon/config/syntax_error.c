#include "daemon/config/syntax_error.h"

#include "daemon/base/memory.h"
#include "daemon/config/lookalikes.h"

static const struct {
    const char *problem, *fix;
} fixes[] = {
    {"cannot start any token", "put a value that begins with @, % or ` in quotes"},
    {"mapping values are not allowed",
     "line this key up with its neighbours, or put a value that holds \": \" in quotes"},
    {"<document start>", "write the first key as key: value, with a plain space after the colon"},
    {"expected ':'", "write key: value, with a space after the colon"},
    {"expected ',' or ']'", "close the list with ], and quote items that hold brackets or commas"},
    {"expected ',' or '}'", "close the mapping with }, and quote values that hold brackets"},
    {"unexpected end of stream", "add the closing quote"},
    {"escape character", "write \\\\ for a backslash, or use single quotes"},
};

static const char *fix_for(const char *problem)
{
    for (size_t i = 0; i < COUNT_OF(fixes); i++)
        if (strstr(problem, fixes[i].problem))
            return fixes[i].fix;
    return "check the indentation, quotes and brackets up to here";
}

static struct position position_of_offset(struct slice text, size_t offset)
{
    struct position at = FILE_START;
    for (size_t i = 0; i < MIN(offset, text.size); i++)
        at = text.data[i] == '\n' ? (struct position){at.line + 1, 1}
                                  : (struct position){at.line, at.column + 1};
    return at;
}

static struct slice line_of(struct slice text, uint32_t line)
{
    const char *start = text.data, *end = text.data + text.size;
    for (; start < end && line > 1; start++)
        line -= *start == '\n';
    const char *line_end = memchr(start, '\n', end - start) ?: end;
    return (struct slice){start, line_end - start};
}

static bool indented_with_tab(struct slice line)
{
    size_t i = 0;
    while (i < line.size && line.data[i] == ' ')
        i++;
    return i < line.size && line.data[i] == '\t';
}

/* Comments, and a byte order mark at the file's start, are in order. */
static const char *lookalike_on(struct slice text, uint32_t number)
{
    struct slice line = line_of(text, number);
    const char *end = memchr(line.data, '#', line.size) ?: line.data + line.size;
    size_t skipped =
        line.data == text.data && line.size >= 3 && !memcmp(line.data, "\ufeff", 3) ? 3 : 0;
    return lookalike_in((struct slice){line.data + skipped, end - line.data - skipped});
}

static bool is_code_fence(struct slice line)
{
    return line.size >= 3 && memcmp(line.data, "```", 3) == 0;
}

void syntax_error_report(const yaml_parser_t *parser, struct slice text, struct problems *problems)
{
    struct position at = position_of_mark(parser->problem_mark);
    struct position start = position_of_mark(parser->context_mark);
    /* Without a context, the culprit is often a key that ran on from the line above. */
    struct position suspect = parser->context ? start : (struct position){MAX(at.line - 1, 1), 1};
    if (parser->error == YAML_MEMORY_ERROR)
        out_of_memory();
    if (parser->error == YAML_READER_ERROR)
        problems_add(problems, position_of_offset(text, parser->problem_offset),
                     "%s; save the file as UTF-8 text", parser->problem);
    else if (indented_with_tab(line_of(text, at.line)))
        problems_add(problems, at, "YAML cannot be indented with a tab; use spaces");
    else if (is_code_fence(line_of(text, at.line)))
        problems_add(problems, at, "this line is Markdown, not YAML; remove it");
    else if (lookalike_on(text, at.line))
        problems_add(problems, at, "%s", lookalike_on(text, at.line));
    else if (lookalike_on(text, suspect.line))
        problems_add(problems, suspect, "%s", lookalike_on(text, suspect.line));
    else if (parser->context && start.line != at.line)
        problems_add(problems, at, "%s %s that begins on line %u; %s", parser->problem,
                     parser->context, start.line, fix_for(parser->problem));
    else
        problems_add(problems, at, "%s; %s", parser->problem, fix_for(parser->problem));
}
