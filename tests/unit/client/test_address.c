/* Finding the socket. The default paths are only looked up, never connected to. */
#include "tests/unit/client/peer.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/address.h"
#include "common/clock.h"
#include "common/paths.h"

static void assert_paths(const char *given, const char *first, const char *second)
{
    struct address address = {0};
    assert_int_equal(address_look_up(&address, given), EXECUTOR_OK);
    assert_string_equal(address.paths[0], first);
    assert_string_equal(address.count > 1 ? address.paths[1] : "", second);
    address_free(&address);
}

static void the_option_comes_before_the_variable_and_that_before_defaults(void **state UNUSED)
{
    setenv("XDG_RUNTIME_DIR", "/runtime", 1);
    setenv("EXECUTORD_SOCKET", "/variable", 1);
    assert_paths("/option", "/option", "");
    assert_paths(NULL, "/variable", "");
    setenv("EXECUTORD_SOCKET", "", 1);
    if (geteuid() == 0) {
        assert_paths(NULL, SYSTEM_SOCKET_PATH, "");
        if (seteuid(65534) != 0)
            skip();
    }
    assert_paths(NULL, "/runtime/executord/executord.sock", SYSTEM_SOCKET_PATH);
    assert_return_code(seteuid(getuid()), 0);
}

static void a_relative_path_outlasts_chdir(void **state)
{
    struct peer *peer = *state;
    assert_return_code(chdir(peer->folder), 0);
    executor_client *client;
    struct executor_client_options options = {.socket_path = "socket"};
    assert_int_equal(executor_client_new(&options, &client), EXECUTOR_OK);
    assert_return_code(chdir("/"), 0);
    PLAY(peer, ACCEPTS, ANSWERS("+OK\r\n"));
    assert_int_equal(executor_reload(client), EXECUTOR_OK);
    peer_expect(peer, "RELOAD\n");
    executor_client_free(client);
}

static void a_long_path_is_refused_rather_than_cut(void **state UNUSED)
{
    char path[109] = {0};
    memset(path, '/', 107);
    assert_paths(path, path, "");
    path[107] = 'x';
    struct executor_client_options options = {.socket_path = path};
    executor_client *client = NULL;
    assert_int_equal(executor_client_new(&options, &client), EXECUTOR_INVALID);
    assert_non_null(strstr(executor_last_error(), "108 bytes"));
    assert_null(client);
}

static bool connects(struct address *address, struct buffer *problem)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    bool connected = address_connect(address, fd, NEVER, problem);
    close(fd);
    return connected;
}

static void a_client_stays_with_the_daemon_that_answered_first(void **state)
{
    struct peer *peer = *state;
    char preferred[128];
    snprintf(preferred, sizeof preferred, "%s/preferred", peer->folder);
    struct address chosen = {{preferred, peer->path}, .count = 2}, fresh = chosen;
    struct buffer problem = {0};
    assert_true(connects(&chosen, &problem));

    unlink(peer->path);
    buffer_free(&problem);
    assert_false(connects(&fresh, &problem));
    assert_non_null(strstr(buffer_string(&problem), preferred));
    assert_non_null(strstr(buffer_string(&problem), peer->path));

    int listener = listen_at(preferred);
    assert_true(connects(&fresh, &problem));
    assert_false(connects(&chosen, &problem));
    close(listener);
    unlink(preferred);
    buffer_free(&problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PEER_TEST(the_option_comes_before_the_variable_and_that_before_defaults),
        PEER_TEST(a_relative_path_outlasts_chdir),
        PEER_TEST(a_long_path_is_refused_rather_than_cut),
        PEER_TEST(a_client_stays_with_the_daemon_that_answered_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
