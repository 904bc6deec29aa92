#include "tests/unit/client/peer.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/resp.h"

#define LONGEST_TEST_SECONDS 60

int listen_at(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_return_code(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_return_code(listen(fd, SOMAXCONN), 0);
    return fd;
}

void peer_new_client(struct peer *peer, int64_t timeout_ms)
{
    executor_client_free(peer->client);
    struct executor_client_options options = {peer->path, timeout_ms};
    assert_int_equal(executor_client_new(&options, &peer->client), EXECUTOR_OK);
}

int peer_set_up(void **state)
{
    static struct peer peer;
    peer = (struct peer){.folder = "/tmp/libexecutor-XXXXXX"};
    alarm(LONGEST_TEST_SECONDS);
    unsetenv("EXECUTOR_TASK_ID");
    unsetenv("EXECUTORD_SOCKET");
    assert_non_null(mkdtemp(peer.folder));
    snprintf(peer.path, sizeof peer.path, "%s/socket", peer.folder);
    peer.listener = listen_at(peer.path);
    peer_new_client(&peer, 0);
    *state = &peer;
    return 0;
}

static void hang_up(struct peer *peer)
{
    if (peer->connection)
        fclose(peer->connection);
    peer->connection = NULL;
}

int peer_tear_down(void **state)
{
    struct peer *peer = *state;
    executor_client_free(peer->client);
    hang_up(peer);
    close(peer->listener);
    buffer_free(&peer->transcript);
    unlink(peer->path);
    return rmdir(peer->folder);
}

static int64_t read_header(FILE *connection)
{
    char line[32];
    int64_t number;
    return fgets(line, sizeof line, connection) && resp_read_header(slice_of(line), &number) > 0
               ? number
               : -1;
}

static bool read_request(FILE *connection, struct buffer *line)
{
    int64_t count = read_header(connection);
    for (int64_t i = 0; i < count; i++) {
        int64_t size = read_header(connection);
        char *word = size < 0 ? NULL : buffer_reserve(line, (size_t)size + 2);
        if (!word || fread(word, (size_t)size + 2, 1, connection) != 1)
            return false;
        word[size] = i + 1 < count ? ' ' : '\n';
        line->size += (size_t)size + 1;
    }
    return count > 0;
}

static void send_in_pieces(FILE *connection, struct slice bytes, size_t piece)
{
    for (size_t at = 0; at < bytes.size; at += piece) {
        send(fileno(connection), bytes.data + at, piece, MSG_NOSIGNAL);
        sched_yield();
    }
}

static void take_step(struct peer *peer, const struct step *step)
{
    if (step->action == ACCEPT || step->action == HANG_UP)
        hang_up(peer);
    if (step->action == ACCEPT)
        peer->connection = fdopen(accept(peer->listener, NULL, NULL), "r");
    else if (step->action == READ_BYTE)
        fgetc(peer->connection);
    else if (step->action == SEND || step->action == TRICKLE)
        send_in_pieces(peer->connection, slice_of(step->text),
                       step->action == SEND ? strlen(step->text) : 1);
    else if (step->action != HANG_UP)
        while (read_request(peer->connection, &peer->transcript) && step->action != READ)
            continue;
}

static void *play(void *argument)
{
    struct peer *peer = argument;
    for (const struct step *step = peer->script; step->action != END; step++)
        take_step(peer, step);
    return NULL;
}

void peer_play(struct peer *peer, const struct step *script)
{
    peer->script = script;
    assert_int_equal(pthread_create(&peer->thread, NULL, play, peer), 0);
}

void peer_expect(struct peer *peer, const char *transcript)
{
    pthread_join(peer->thread, NULL);
    assert_string_equal(buffer_string(&peer->transcript), transcript);
    buffer_free(&peer->transcript);
    assert_int_equal(poll(&(struct pollfd){.fd = peer->listener, .events = POLLIN}, 1, 0), 0);
}

static _Noreturn void echo(FILE *connection)
{
    struct buffer line = {0}, reply = {0};
    while (read_request(connection, &line)) {
        line.size--;
        const char *request = buffer_string(&line), *last = strrchr(request, ' ');
        if (!last)
            buffer_append_string(&reply, "+PONG\r\n");
        else if (request[0] == 'C')
            resp_write_bulk(&reply, slice_of(last + 1));
        else
            buffer_printf(&reply, ":%s\r\n", last + 1);
        send_in_pieces(connection, (struct slice){reply.data, reply.size}, reply.size);
        line.size = reply.size = 0;
    }
    _exit(0);
}

pid_t peer_start_echo(struct peer *peer)
{
    pid_t server = fork();
    assert_return_code(server, 0);
    if (server)
        return server;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGCHLD, SIG_IGN);
    for (int fd; (fd = accept(peer->listener, NULL, NULL)) >= 0; close(fd))
        if (fork() == 0)
            echo(fdopen(fd, "r"));
    _exit(1);
}

void peer_stop_echo(pid_t server)
{
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
}
