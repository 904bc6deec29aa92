/* The subcommands that change settings, and show their changes. */
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report.h"
#include "daemon/base/memory.h"
#include "daemon/config/file.h"

static const struct column history_columns[] = {
    {"HOST", "host"}, {"REVISION", "revision"}, {"WHEN", "changed_at"},
    {"WHO", "who"},   {"SOURCE", "source"},     {"EXECUTOR", "executor"},
    {"KEY", "key"},   {"CHANGE", "change"},     {0},
};
static const struct column *const change_columns = history_columns + 5;

int command_tune(const struct invocation *run)
{
    const struct arguments *arguments = &run->arguments;
    if (arguments->count < 2 && !given(run, OPTION_CANARY) && !given(run, OPTION_FORCE))
        return report_usage("name what to change, as in: executorctl tune %s max=16",
                            word_at(run, 0));
    for (size_t i = 1; i < arguments->count; i++)
        if (!strchr(arguments->words[i], '='))
            return report_usage("a setting is KEY=VALUE, without spaces around the =; not '%s'",
                                arguments->words[i]);
    const char **words = NEW_ARRAY(const char *, 2 * arguments->count + 3), **end = words;
    *end++ = "TUNE";
    *end++ = word_at(run, 0);
    for (size_t i = 1; i < arguments->count; i++) {
        char *value = arguments->words[i];
        *end++ = strsep(&value, "=");
        *end++ = value;
    }
    if (given(run, OPTION_CANARY)) {
        *end++ = "CANARY";
        *end++ = arguments->text[OPTION_CANARY];
    }
    if (given(run, OPTION_FORCE))
        *end++ = "FORCE";
    int status = send_and_print(run, words, (size_t)(end - words));
    free(words);
    return status;
}

static int change_executor(const struct invocation *run, const char *command)
{
    struct words request =
        WORDS(command, word_at(run, 0), given(run, OPTION_FORCE) ? "FORCE" : NULL);
    return send_and_print(run, request.items, words_count(&request));
}

int command_reset(const struct invocation *run)
{
    return change_executor(run, "RESET");
}

int command_promote(const struct invocation *run)
{
    return change_executor(run, "PROMOTE");
}

static json_t *change_text(const json_t *change)
{
    const char *before = text_field(change, "before"), *after = text_field(change, "after");
    if (strcmp(text_field(change, "key"), "executor") == 0)
        return json_string(after);
    return json_sprintf("%s -> %s%s", *before ? before : "none", *after ? after : "none",
                        json_object_get(change, "canary") ? " (canary)" : "");
}

static void add_rows(json_t *rows, json_t *changes, json_t *heading)
{
    json_t *change;
    size_t i;
    json_array_foreach(changes, i, change) {
        json_object_set_new(change, "change", change_text(change));
        json_object_update(change, heading);
        json_array_append(rows, change);
    }
}

static void put_origin_in_words(json_t *entry)
{
    json_t *user = json_object_get(entry, "user");
    const struct passwd *account =
        json_is_integer(user) ? getpwuid((uid_t)json_integer_value(user)) : NULL;
    json_object_set_new(entry, "who", account ? json_string(account->pw_name) : json_incref(user));
    if (number_field(entry, "returned_to"))
        json_object_set_new(
            entry, "source",
            json_sprintf("rollback to %" PRId64, number_field(entry, "returned_to")));
}

/* The newest comes last, next to the prompt. */
static void print_history(json_t *entries)
{
    json_t *rows = json_array();
    for (size_t i = json_array_size(entries); i-- > 0;) {
        json_t *entry = json_array_get(entries, i);
        put_origin_in_words(entry);
        json_t *changes = json_incref(json_object_get(entry, "changes"));
        json_object_del(entry, "changes");
        add_rows(rows, changes, entry);
        json_decref(changes);
    }
    bool of_a_fleet = json_object_get(json_array_get(entries, 0), "host");
    print_rows(rows, history_columns + !of_a_fleet);
    json_decref(rows);
}

int command_history(const struct invocation *run)
{
    struct words request = WORDS("HISTORY");
    words_add_pair(&request, "EXECUTOR", word_at(run, 0));
    words_add_pair(&request, "LIMIT", run->arguments.text[OPTION_LIMIT]);
    return print_query(run, &request, print_history);
}

static int print_latest_change(const struct invocation *run)
{
    puts("OK; the latest change is:");
    return print_query(run, &WORDS("HISTORY", "LIMIT", "1"), print_history);
}

int command_rollback(const struct invocation *run)
{
    const char *word = word_at(run, 0), *executor = run->arguments.text[OPTION_EXECUTOR];
    bool is_name = word && word[strspn(word, "0123456789")];
    if (is_name && executor)
        return report_usage("a revision is a number, not '%s'", word);
    struct words request = WORDS("ROLLBACK", is_name ? NULL : word);
    words_add_pair(&request, "EXECUTOR", is_name ? word : executor);
    int status = report_code(
        executor_request(run->client, request.items, NULL, words_count(&request), 0, NULL));
    return status ?: print_latest_change(run);
}

static void print_changes(json_t *changes)
{
    json_t *rows = json_array();
    add_rows(rows, changes, NULL);
    if (json_array_size(rows))
        print_rows(rows, change_columns);
    else
        puts("No change.");
    json_decref(rows);
}

/* Sends the file that the first word names, and `keyword` unless it is NULL. Returns an exit
 * status. */
static int send_file(const struct invocation *run, const char *command, const char *keyword,
                     struct executor_bytes *reply)
{
    const char *file = word_at(run, 0);
    struct buffer text = {0};
    int error = file_read(file, &text);
    if (error < 0) {
        report("cannot read %s: %s", file, file_error_text(error));
        buffer_free(&text);
        return EXIT_FAILED;
    }
    const char *words[] = {command, file, buffer_string(&text), keyword};
    size_t sizes[] = {strlen(command), strlen(file), text.size, strlen(keyword ?: "")};
    enum executor_code code =
        executor_request(run->client, words, sizes, COUNT_OF(words) - !keyword, 0, reply);
    buffer_free(&text);
    return code == EXECUTOR_ERR ? report_config_mistakes() : report_code(code);
}

static int preview_file(const struct invocation *run, const char *command, const char *keyword)
{
    struct executor_bytes reply;
    return send_file(run, command, keyword, &reply)
               ?: print_reply(run, EXECUTOR_OK, &reply, print_changes);
}

int command_diff(const struct invocation *run)
{
    return preview_file(run, "DIFF", NULL);
}

int command_apply(const struct invocation *run)
{
    if (given(run, OPTION_DRY_RUN))
        return preview_file(run, "APPLY", "DRYRUN");
    int status = send_file(run, "APPLY", given(run, OPTION_FORCE) ? "FORCE" : NULL, NULL);
    return status ?: print_latest_change(run);
}
