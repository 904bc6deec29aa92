/* The file as YAML: its forms, its syntax errors and its limits. */
#include "tests/unit/config/loading.h"

static void anchors_and_merge_keys(UNUSED void **state)
{
    const struct config *config = load("x-a: &a {core: 1, max: 5, queue: 7}\n"
                                       "x-b: &b {<<: *a, max: 6, keep_alive: &time 9s}\n"
                                       "executors:\n"
                                       "  x: {core: 2, <<: [*b, *a], cooldown: *time}\n"
                                       "  y: *a\n");
    const struct settings *x = &config->executors[0].settings;
    assert_int_equal(x->pool.core, 2);
    assert_int_equal(x->pool.max, 6);
    assert_int_equal(x->pool.queue, 7);
    assert_int_equal(x->cooldown_ns, 9 * SECOND);
    assert_int_equal(config->executors[1].settings.pool.max, 5);
}

static void files_as_people_save_them(UNUSED void **state)
{
    char *clean = strdup(printed(load(ONE("prestart: true, queue: 1000, keep_alive: 1500ms, "
                                          "queue_bytes: 10000000, reject: caller_runs"))));
    assert_string_equal(clean, printed(load("\xef\xbb\xbf---\r\nexecutors:  \r\n  'x':\r\n"
                                            "    prestart: Yes # now\r\n    queue: \"1_000\"\r\n"
                                            "    keep_alive: 1.5 s\r\n    queue_bytes: 10 MB\r\n"
                                            "    reject: Caller-Runs\r\n\r\n---")));
    free(clean);
    static const uint16_t utf16[] = u"\ufeffexecutors: {x: {max: 7}}";
    const struct config *config = load_bytes((struct slice){(char *)utf16, sizeof utf16 - 2});
    assert_int_equal(config->executors->settings.pool.max, 7);
}

static void syntax_errors_name_place_and_fix(UNUSED void **state)
{
    assert_refused("", "c.yaml:1:1: the file is empty");
    assert_refused("# nothing yet\n---\n", "c.yaml:1:1: the file is empty");
    assert_refused("- a\n", ":1:1: the file must be a mapping");
    assert_refused("executors:\n\tx: {}\n", ":2:1: YAML cannot be indented with a tab");
    assert_refused("socket: a\ndatabase:\u00a0b\ntypes: {}\n", ":2:1: this line has a no-break");
    assert_refused("socket:\u00a0a\ndatabase: b\n", ":1:1: this line has a no-break");
    assert_refused("max_payload: 10\u00a0MB\n", "no-break space");
    assert_refused("admins: [@ops]\n", "begins with @");
    assert_refused("socket: 'a\n\n", "begins on line 1; add the closing quote");
    assert_refused("executors: {}\n# caf\xe9 x\n", ":2:7: invalid trailing UTF-8");
    assert_refused("executors: {}\n---\ntypes: {}\n", ":3:1: a second YAML document");
    assert_refused("socket: a\nsocket: b\n",
                   ":2:1: duplicate key \"socket\", first given on line 1");
    assert_refused("socket: \"a\\0b\"\n", "NUL");
    assert_refused("socket: !env A\n", "tags are not supported");
    assert_refused("socket: *a\n", ":1:9: this alias has no anchor");
    assert_refused("x-a: &a [*a]\n", "inside its own anchor");
    assert_refused("<<: 3\n", "only mappings can be merged");
    assert_refused("[a]: 3\n", "a key cannot be a list");
}

static void pasted_and_mistyped_text_is_named(UNUSED void **state)
{
    assert_refused("```yaml\nexecutors: {}\n```\n", ":1:1: this line is Markdown");
    assert_refused("socket:\u00a0a # b\n\n# c\ntypes: {}\n", "a plain space after the colon");
    assert_refused("executors:\n  x:\n    max:3\n", "a space after the colon");
    assert_refused("executors:\n  x:\n    max:\u00a03\n", "no-break space");
    assert_refused("executors:\n  x:\n    max\uff1a3\n    core: 1\n", ":3:1: this line has a full");
    assert_refused(ONE("m\u200bax: 3"), "invisible character");
    assert_refused("\ufeffadmins: [@ops] # \u2014\n", "begins with @");
    assert_refused(ONE("command: [wc,\u00a0-w]"), "no-break space");
    assert_refused(ONE("command: [wc, \u2013w]"), "long dash");
    assert_refused(ONE("command: [echo, \u201chi\u201d]"), "typographic quote");
    char **argv = load(ONE("command: [a\u2013b, '\u201chi']"))->executors->handler.argv;
    assert_string_equal(argv[0], "a\u2013b");
    assert_string_equal(argv[1], "\u201chi");
}

static void all_mistakes_come_in_order_and_once(UNUSED void **state)
{
    assert_string_equal(errors_of("executors:\n"
                                  "  a: &a {mxa: 1, type: t}\n"
                                  "  b: *a\n"
                                  "types: {t: {\"\\e\": 1}}\n"
                                  "sokcet: s\n"),
                        "c.yaml:2:10: unknown key \"mxa\"; did you mean max?\n"
                        "c.yaml:4:13: unknown key \"\\x1b\"; remove it, or find the right one in "
                        "docs/configuration.md\n"
                        "c.yaml:5:1: unknown key \"sokcet\"; did you mean socket?\n");
}

static void repeat(struct buffer *text, const char *part, size_t times)
{
    while (times--)
        buffer_append_string(text, part);
}

static const char *nested(struct buffer *text, size_t lists, const char *more)
{
    buffer_free(text);
    buffer_append_string(text, "x-a: &a ");
    repeat(text, "[", lists);
    repeat(text, "]", lists);
    buffer_printf(text, "\n%s", more);
    return buffer_string(text);
}

static void depth_is_limited(UNUSED void **state)
{
    struct buffer text = {0};
    load(nested(&text, 31, "x-b: *a"));
    assert_refused(nested(&text, 31, "x-b: [*a]"),
                   ":2:7: lists and mappings are nested more than 32");
    assert_refused(nested(&text, 1000000, ""), ":1:40: lists and mappings are nested");
    buffer_free(&text);
}

static void expansion_is_limited(UNUSED void **state)
{
    struct buffer text = {0};
    buffer_append_string(&text, "x-0: &a0 [a, a]\n");
    for (int i = 1; i < 30; i++)
        buffer_printf(&text, "x-%d: &a%d [*a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1);
    assert_refused(buffer_string(&text), "more than 100,000 nodes");
    buffer_free(&text);

    buffer_printf(&text, "x-a: &a '%1000000s'\ntypes: {t: {command: [a, *a]}}\nexecutors:\n", "");
    for (int i = 0; i < 100; i++)
        buffer_printf(&text, "  e%d: {type: t}\n", i);
    assert_refused(buffer_string(&text), "come to more than 64 MiB");
    buffer_append_string(&text, "x-b:\n");
    repeat(&text, "- *a\n", 100);
    assert_refused(buffer_string(&text), "larger than 64 MiB with its aliases");
    buffer_free(&text);
}

static void size_is_limited(UNUSED void **state)
{
    struct buffer text = {0};
    buffer_printf(&text, "%-*s", (int)(4 * MIB), "executors: {} #");
    load(buffer_string(&text));
    buffer_append_string(&text, "\n");
    assert_refused(buffer_string(&text), "larger than 4 MiB");
    buffer_free(&text);
    repeat(&text, "%TAG !a! b\n", 200);
    assert_refused(buffer_string(&text), "remove the %TAG lines");
    buffer_free(&text);
}

static void only_regular_files_are_read(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"missing", "no such file"}, {".", "is a folder"}, {"pipe", "is a pipe"}};
    assert_int_equal(mkfifo("pipe", 0600), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer errors = {0};
        assert_null(config_load(cases[i][0], &errors));
        assert_contains(buffer_string(&errors), cases[i][1]);
        buffer_free(&errors);
    }
}

static void thousands_of_executors_load(UNUSED void **state)
{
    struct buffer text = {0};
    buffer_append_string(&text, "executors:\n");
    for (int i = 0; i < 5000; i++)
        buffer_printf(&text, "  e%d: {type: burst, command: [a], overflow_to: e%d}\n", i, i + 1);
    assert_refused(buffer_string(&text), ":5001:51: overflow_to names the unknown executor");
    buffer_append_string(&text, "  e5000: {command: [a]}\n");
    const struct config *config = load(buffer_string(&text));
    assert_int_equal(config->executor_count, 5001);
    assert_string_equal(config->executors[4999].overflow_to, "e5000");
    buffer_free(&text);
}

/* Whatever is done to a file, it loads and prints, or is refused with a place. */
static void damaged_files_never_crash(UNUSED void **state)
{
    static const char sample[] =
        "resources: {db: 2}\ntypes: {t: &t {type: io, retry: {attempts: 3}, uses: [db]}}\n"
        "executors:\n  a: {<<: *t, worker: [w, 1], env: {A: b}, max_tasks: 5, allow: [0]}\n"
        "  b:\n    type: t\n    durable: no\n    overflow_to: a\n    rate: 5/s\n    core: 2N+1\n"
        "    http: http://h/\n    env: {A: b}\n    headers: {B: \"${A}\", C: {env: A}}\n";
    static const char symbols[] = "{}[]:,-*&!\"'#$~ \n\tabtN0";
    load(sample);
    seed_random();
    for (int round = 0; round < 1500; round++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof text);
        for (long edits = 1 + lrand48() % 2; edits--;)
            text[lrand48() % (sizeof text - 1)] = symbols[lrand48() % (sizeof symbols - 1)];
        write_file(CONFIG_FILE, text);
        struct buffer errors = {0};
        struct config *config = config_load(CONFIG_FILE, &errors);
        assert_contains(config ? printed(config) : buffer_string(&errors),
                        config ? "\"executors\"" : "c.yaml:");
        config_free(config);
        buffer_free(&errors);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(anchors_and_merge_keys),
        scratch_test(files_as_people_save_them),
        scratch_test(syntax_errors_name_place_and_fix),
        scratch_test(pasted_and_mistyped_text_is_named),
        scratch_test(all_mistakes_come_in_order_and_once),
        scratch_test(depth_is_limited),
        scratch_test(expansion_is_limited),
        scratch_test(size_is_limited),
        scratch_test(only_regular_files_are_read),
        scratch_test(thousands_of_executors_load),
        scratch_test(damaged_files_never_crash),
    };
    return run_config_tests(tests);
}
