/* A stand-in for the daemon, on a real socket in a folder of its own. */
#pragma once

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "client/executor.h"
#include "common/buffer.h"

enum action {
    END,
    ACCEPT,
    READ,      /* one request, into the transcript */
    READ_BYTE, /* of a request that is then left unread */
    SEND,
    TRICKLE, /* SEND, a byte at a time */
    HANG_UP,
    AWAIT_HANG_UP, /* any requests before it go into the transcript */
};

struct step {
    enum action action;
    const char *text;
};

struct peer {
    char folder[32], path[64];
    int listener;
    executor_client *client;

    pthread_t thread;
    const struct step *script;
    FILE *connection;
    struct buffer transcript; /* a line for each request, with spaces between its words */
};

int peer_set_up(void **state);
int peer_tear_down(void **state);
#define PEER_TEST(test) cmocka_unit_test_setup_teardown(test, peer_set_up, peer_tear_down)

int listen_at(const char *path);
/* Replaces peer->client. */
void peer_new_client(struct peer *peer, int64_t timeout_ms);

/* Plays the steps on another thread. The connection stays open for the next script. */
void peer_play(struct peer *peer, const struct step *script);
#define PLAY(peer, ...) peer_play(peer, (const struct step[]){__VA_ARGS__, {END, NULL}})
#define ACCEPTS ((struct step){ACCEPT, NULL})
#define READS ((struct step){READ, NULL})
#define SENDS(text) ((struct step){SEND, text})
#define ANSWERS(text) READS, SENDS(text)
#define HANGS_UP ((struct step){HANG_UP, NULL})
#define STAYS_SILENT ((struct step){AWAIT_HANG_UP, NULL})

/* Waits for the script's end, and checks that it read these requests and nobody else connected. */
void peer_expect(struct peer *peer, const char *transcript);

/* Serves any number of connections from another process, until it is killed. CALL gives its payload
 * back, and SUBMIT gives it as the id. */
pid_t peer_start_echo(struct peer *peer);
void peer_stop_echo(pid_t server);
