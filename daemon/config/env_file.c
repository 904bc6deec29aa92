#include "daemon/config/env_file.h"

#include "daemon/config/file.h"

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define MOST_MISTAKES 20
#define NAME_CHARACTERS LETTERS_AND_DIGITS "_.-"

struct scanner {
    const char *at;
    unsigned line;
};

static void skip_blanks(struct scanner *scanner)
{
    scanner->at += strspn(scanner->at, BLANKS);
}

static bool take_line_end(struct scanner *scanner)
{
    if (*scanner->at != '\r' && *scanner->at != '\n')
        return false;
    scanner->at += scanner->at[0] == '\r' && scanner->at[1] == '\n' ? 2 : 1;
    scanner->line++;
    return true;
}

static bool only_comment_remains(struct scanner *scanner)
{
    skip_blanks(scanner);
    return strchr("#" LINE_ENDS, *scanner->at);
}

static const char *scan_quoted(struct scanner *scanner, struct buffer *value)
{
    char quote = *scanner->at++;
    while (*scanner->at != quote) {
        if (!*scanner->at)
            return "the quote is never closed; close it";
        char c = '\n';
        if (!take_line_end(scanner))
            c = *scanner->at++;
        if (c == '\\' && quote == '"' && *scanner->at && strchr("n\"\\$", *scanner->at)) {
            c = *scanner->at == 'n' ? '\n' : *scanner->at;
            scanner->at++;
        }
        buffer_append(value, &c, 1);
    }
    scanner->at++;
    return only_comment_remains(scanner) ? NULL
                                         : "text follows the closing quote; quote the whole value";
}

/* A # begins a comment only after a blank. */
static void scan_bare(struct scanner *scanner, struct buffer *value)
{
    const char *start = scanner->at, *end = start;
    for (; !strchr(LINE_ENDS, *scanner->at); scanner->at++) {
        if (*scanner->at == '#' && strchr(BLANKS, scanner->at[-1]))
            break;
        if (!strchr(BLANKS, *scanner->at))
            end = scanner->at + 1;
    }
    buffer_append(value, start, end - start);
}

/* Returns NULL, or the mistake. */
static const char *scan_assignment(struct scanner *scanner, struct name **variables)
{
    if (strncmp(scanner->at, "export", strlen("export")) == 0 &&
        strspn(scanner->at + strlen("export"), BLANKS)) {
        scanner->at += strlen("export");
        skip_blanks(scanner);
    }
    struct slice name = {scanner->at, strspn(scanner->at, NAME_CHARACTERS)};
    scanner->at += name.size;
    skip_blanks(scanner);
    if (!name.size || *scanner->at != '=')
        return "this is no assignment; write NAME=value, or begin a comment with #";
    scanner->at++;
    skip_blanks(scanner);

    struct buffer value = {0};
    const char *mistake = NULL;
    if (*scanner->at == '"' || *scanner->at == '\'')
        mistake = scan_quoted(scanner, &value);
    else
        scan_bare(scanner, &value);
    char *key = must(strndup(name.data, name.size));
    free(names_put(variables, key, must(strdup(buffer_string(&value)))));
    free(key);
    buffer_free(&value);
    return mistake;
}

static void add_mistake(struct env_file *file, unsigned line, const char *text)
{
    struct env_mistake *mistake = NEW(struct env_mistake);
    *mistake = (struct env_mistake){.line = line, .text = text};
    DL_APPEND(file->mistakes, mistake);
}

static void scan_lines(struct env_file *file, const char *text)
{
    struct scanner scanner = {text, 1};
    unsigned mistakes = 0;
    do {
        unsigned line = scanner.line;
        const char *mistake =
            only_comment_remains(&scanner) ? NULL : scan_assignment(&scanner, &file->variables);
        if (mistake && mistakes++ < MOST_MISTAKES)
            add_mistake(file, line, mistake);
        scanner.at += strcspn(scanner.at, LINE_ENDS);
    } while (take_line_end(&scanner));
}

struct env_file *env_file_read(const char *path)
{
    struct env_file *file = NEW(struct env_file);
    struct buffer content = {0};
    file->error = file_read(path, &content);
    const char *text = file->error ? "" : file_text(&content);
    if (text)
        scan_lines(file, text);
    else
        add_mistake(file, 1, "this is not UTF-8 text; save it as UTF-8");
    buffer_free(&content);
    return file;
}

void env_file_free(void *pointer)
{
    struct env_file *file = pointer;
    struct env_mistake *mistake, *next;
    DL_FOREACH_SAFE(file->mistakes, mistake, next) {
        free(mistake);
    }
    names_free(file->variables, free);
    free(file);
}
