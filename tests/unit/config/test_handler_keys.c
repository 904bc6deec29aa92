/* Handlers, their environment and their secrets. */
#include "tests/unit/config/loading.h"

#define HTTP(keys) ONE("http: 'https://example.test/', " keys)

static void commands_and_workers(UNUSED void **state)
{
    const struct handler_config *handler =
        &load_executor(ONE("worker: [./w, 010, yes, ''], max_tasks: 1_000, max_memory: 1GiB"))
             ->handler;
    assert_list(handler->argv, "./w|010|yes||");
    assert_list(handler->headers, "");
    assert_int_equal(handler->start_timeout_ns, 30 * SECOND);
    assert_int_equal(handler->max_tasks, 1000);
    assert_int_equal(handler->max_memory, GIB);
    assert_list(load_executor(ONE("command: ./run.sh"))->handler.argv, "./run.sh|");
    assert_refused(ONE("command: sh run.sh"), "not run by a shell");
    assert_refused(ONE("command: []"), "names no program");
    assert_refused(ONE("command: "), "has no value");
    assert_refused(ONE("command: [a, {b: c}]"), "cannot take a mapping");
}

static void urls(UNUSED void **state)
{
    const struct executor_config *x = load_executor(HTTP("unix_socket: /s, ca_file: /ca"));
    assert_string_equal(x->handler.url, "https://example.test/");
    assert_string_equal(x->handler.unix_socket, "/s");
    assert_string_equal(x->handler.ca_file, "/ca");
    assert_int_equal(x->settings.timeout_ns, 5 * MINUTE);
    assert_int_equal(load_executor(HTTP("timeout: none"))->settings.timeout_ns, NEVER);
    assert_refused(ONE("http: 'file:///tmp/a'"), "http:// or https://");
    assert_refused(ONE("http: example.test"), "http:// or https://");
    assert_refused(ONE("http: 'http://a:99999/'"), "not valid");
}

static void env_files_as_people_save_them(UNUSED void **state)
{
    write_file("e", "\xef\xbb\xbf"
                    "A=1\r\n\r\n# note\r\n  export B = two words  # note\r\nC='a \"#\\n'\n"
                    "D=\"x\\n\\\"\r\ny\" # note\nE=\nF=a#b=$c\nA=again\nG=file");
    assert_list(load_executor(ONE("command: a, env_file: e, env: {G: own}"))->handler.env,
                "A=again|B=two words|C=a \"#\\n|D=x\n\"\ny|E=|F=a#b=$c|G=own|");
    write_file("e2", "A=later");
    assert_string_equal(*load_executor(ONE("command: a, env_file: [e, e2]"))->handler.env,
                        "A=later");
}

static void env_mistakes(UNUSED void **state)
{
    const char *config = ONE("command: a, env_file: e");
    assert_refused(config, "no such file");
    write_file("e", "A=1\r\nB\r\n");
    assert_refused(config, "/e, line 2: this is no assignment");
    write_file("e", "A='1\nB=2\n");
    assert_refused(config, "line 1: the quote is never closed");
    write_file("e", "A='1'2\n");
    assert_refused(config, "text follows the closing quote");
    write_bytes("e", (struct slice){"A\0=\0", 4});
    assert_refused(config, "save it as UTF-8");
    assert_refused(ONE("command: a, env: [A=1]"), "must be a mapping");
    assert_refused(ONE("command: a, env: {A=1}"), "no variable's name");
}

static void headers_take_secrets_from_elsewhere(UNUSED void **state)
{
    write_file("token", "\xef\xbb\xbf"
                        "from-file\r\n");
    write_file("e", "TEST_B=b\n");
    setenv("TEST_A", "shadowed", 1);
    setenv("TEST_C", "c", 1);
    assert_list(load_executor(HTTP("env: {TEST_A: a}, env_file: e, headers: {"
                                   "One: '${TEST_A}${TEST_B}-${TEST_C} $5 $${TEST_A}', "
                                   "Two: {file: token, prefix: 'Bearer '}, Three: {env: TEST_C}}"))
                    ->handler.headers,
                "One: ab-c $5 ${TEST_A}|Two: Bearer from-file|Three: c|");
}

static void header_mistakes(UNUSED void **state)
{
    write_file("lines", "a\nb\n");
    write_file("empty", "\n");
    setenv("TEST_CR", "a\rb", 1);
    assert_refused(HTTP("headers: {A: \"a\\r\\nB: b\"}"), "line break");
    assert_refused(HTTP("headers: {A: {file: lines}}"), "line break");
    assert_refused(HTTP("headers: {A: '${TEST_CR}'}"), "line break");
    assert_refused(HTTP("headers: {A: {file: empty}}"), "is empty");
    assert_refused(HTTP("headers: {A: {file: missing}}"), "no such file");
    assert_refused(HTTP("headers: {A: {env: TEST_UNSET}}"), "TEST_UNSET is not set");
    assert_refused(HTTP("headers: {A: '${open'}"), "must begin ${NAME}");
    assert_refused(HTTP("headers: {A: {file: a, env: b}}"), "{file: PATH} or {env: NAME}");
    assert_refused(HTTP("headers: {'A: b': c}"), "no header's name");
    assert_refused(HTTP("headers: {content-length: 1}"), "follows from the payload");
}

static void secrets_are_never_shown(UNUSED void **state)
{
    write_file("e", "B=s3cret\n");
    const char *json =
        printed(load(ONE("http: 'https://s3cret:s3cret@h/p?key=s3cret', env_file: e, "
                         "env: {A: s3cret}, headers: {H: s3cret}")));
    assert_null(strstr(json, "s3cret"));
    assert_contains(json, "@h/p?");
    assert_contains(json, "\"headers\":{\"H\":\"(hidden)\"}");
    assert_contains(json, "\"env\":{\"B\":\"(hidden)\",\"A\":\"(hidden)\"}");

    write_file("e", "s3cret\nA='s3cret");
    assert_null(strstr(errors_of(ONE("http: 'ftp://u:s3cret@h', env_file: e, "
                                     "env: {A=s3cret, B: !s3cret x, C: [s3cret]}, headers: "
                                     "{H: \"s3cret\\n\", I: {s3cret}, J: '${s3cret', K s3cret}")),
                       "s3cret"));
    assert_null(strstr(errors_of(ONE("env: {A: *s3cret}")), "s3cret"));
}

static void a_copy_is_equal_until_a_key_changes(UNUSED void **state)
{
    static const char *const configs[] = {
        ONE(""),
        ONE("command: a"),
        ONE("command: [a, b]"),
        ONE("command: a, dir: d"),
        ONE("command: a, env: {A: 1}"),
        ONE("command: a, env: {A: 2}"),
        ONE("worker: a"),
        ONE("worker: a, max_tasks: 1"),
        ONE("worker: a, max_memory: 1GB"),
        ONE("worker: a, start_timeout: 1s"),
        ONE("plugin: a"),
        ONE("plugin: b"),
        ONE("http: 'http://b'"),
        HTTP(""),
        HTTP("headers: {A: b}"),
        HTTP("unix_socket: s"),
        HTTP("ca_file: c"),
    };
    struct handler_config copies[COUNT_OF(configs)];
    for (size_t i = 0; i < COUNT_OF(configs); i++)
        handler_config_copy(&copies[i], &load_executor(configs[i])->handler);
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        const struct handler_config *handler = &load_executor(configs[i])->handler;
        for (size_t j = 0; j < COUNT_OF(configs); j++)
            assert_int_equal(handler_config_equal(handler, &copies[j]), i == j);
    }
    for (size_t i = 0; i < COUNT_OF(configs); i++)
        handler_config_free(&copies[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(commands_and_workers),
        scratch_test(urls),
        scratch_test(env_files_as_people_save_them),
        scratch_test(env_mistakes),
        scratch_test(headers_take_secrets_from_elsewhere),
        scratch_test(header_mistakes),
        scratch_test(secrets_are_never_shown),
        scratch_test(a_copy_is_equal_until_a_key_changes),
    };
    return run_config_tests(tests);
}
