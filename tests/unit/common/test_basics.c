#include <errno.h>

#include "common/paths.h"
#include "common/resp.h"
#include "common/text.h"
#include "tests/unit/common/testing.h"

static void buffer_is_a_queue_of_bytes(UNUSED void **state)
{
    struct buffer buffer = {0};
    unsigned char next_in = 0, next_out = 0;
    seed_random();
    for (int round = 0; round < 2000; round++) {
        for (long count = lrand48() % 100; count--; next_in++)
            buffer_append(&buffer, &next_in, 1);
        size_t taken = lrand48() % (buffer.size + 1);
        for (size_t i = 0; i < taken; i++)
            assert_int_equal((unsigned char)buffer.data[i], next_out++);
        buffer_consume(&buffer, taken);
    }
    assert_in_range(buffer.capacity, 1, 16 * KIB);
    buffer_free(&buffer);
}

static void buffer_stays_failed(UNUSED void **state)
{
    struct buffer buffer = {0};
    buffer_printf(&buffer, "%d", 42);
    assert_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_append_string(&buffer, "more");
    assert_true(buffer.failed);
    assert_int_equal(buffer.size, 2);
    assert_written(&buffer, "");
}

static void text_is_made_harmless(UNUSED void **state)
{
    struct buffer out = {0};
    static const char text[] = "é\n\x1b[0m\0\xff\xc2\x9b";
    text_append_printable(&out, (struct slice){text, sizeof text - 1});
    assert_written(&out, "é\\n\\x1b[0m\\x00\\xff\\xc2\\x9b");
    text_append_utf8(&out, slice_of("é\n\xff\xe2\x82"));
    assert_written(&out, "é\n\ufffd\ufffd\ufffd");
}

static void resp_is_written(UNUSED void **state)
{
    struct buffer out = {0};
    resp_write_header(&out, ':', INT64_MIN);
    resp_write_header(&out, '*', 0);
    resp_write_bulk(&out, slice_of("a\r\n"));
    assert_written(&out, ":-9223372036854775808\r\n*0\r\n$3\r\na\r\n\r\n");
}

static void resp_headers_are_read(UNUSED void **state)
{
    static const char *const broken[] = {"$\r\n",
                                         "$12\n",
                                         "$1x\r\n",
                                         ":-\r\n",
                                         ":9223372036854775808\r\n",
                                         "$0000000000000000000000000"};
    int64_t number = 0;
    assert_int_equal(resp_read_header(slice_of("$-1\r\nrest"), &number), 5);
    assert_int_equal(number, -1);
    assert_int_equal(resp_read_header(slice_of("$12\r"), &number), 0);
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_int_equal(resp_read_header(slice_of(broken[i]), &number), -EPROTO);
}

static void assert_path(char *path, const char *expected)
{
    assert_string_equal(path, expected);
    free(path);
}

static void default_paths_follow_the_user(UNUSED void **state)
{
    bool root = geteuid() == 0;
    setenv("HOME", "/home/u", 1);
    setenv("XDG_RUNTIME_DIR", "/run/user/7", 1);
    setenv("XDG_STATE_HOME", "relative", 1);
    if (root) {
        assert_path(paths_default_socket(), SYSTEM_SOCKET_PATH);
        assert_path(paths_default_database(), SYSTEM_DATABASE_PATH);
        if (seteuid(65534) < 0)
            skip();
    }
    assert_path(paths_default_socket(), "/run/user/7/executord/executord.sock");
    assert_path(paths_default_database(), "/home/u/.local/state/executord/executord.db");
    unsetenv("XDG_RUNTIME_DIR");
    setenv("XDG_STATE_HOME", "/state", 1);
    assert_path(paths_default_socket(), "/state/executord/executord.sock");
    if (root)
        assert_int_equal(seteuid(0), 0);
}

static void min_and_max_evaluate_each_argument_once(UNUSED void **state)
{
    int low = 1, high = 5;
    assert_int_equal(MIN(low++, high++), 1);
    assert_int_equal(MAX(MIN(low++, 9), high++), 6);
    assert_true(low == 3 && high == 7 && MAX(2, 2.5) == 2.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffer_is_a_queue_of_bytes),
        cmocka_unit_test(buffer_stays_failed),
        cmocka_unit_test(min_and_max_evaluate_each_argument_once),
        cmocka_unit_test(text_is_made_harmless),
        cmocka_unit_test(resp_is_written),
        cmocka_unit_test(resp_headers_are_read),
        cmocka_unit_test(default_paths_follow_the_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
