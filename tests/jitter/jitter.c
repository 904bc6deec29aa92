/* Preloaded, this pauses threads at random where they meet others, for up to $JITTER_MS each
 * time. Orders of events that a busy machine shows once a month then turn up in minutes. */
#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SHORTEST_PAUSE_S 100e-6
#define MOOD_S 0.2

static double longest_pause_s;

/* A mood lasts, so that one thread stays behind another for several steps. */
static __thread struct {
    unsigned short random[3];
    double chance, mood_ends, rest_ends;
} thread __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void read_setting(void)
{
    longest_pause_s = strtod(getenv("JITTER_MS") ?: "0", NULL) / 1000;
}

static void change_mood(double now, long nanoseconds)
{
    thread.random[1] ^= (unsigned short)nanoseconds;
    thread.random[2] ^= (unsigned short)gettid();
    erand48(thread.random);
    thread.chance = erand48(thread.random) < 0.6 ? 0 : pow(0.05, erand48(thread.random));
    thread.mood_ends = now + MOOD_S;
}

static void perhaps_pause(void)
{
    struct timespec time;
    timespec_get(&time, TIME_UTC); /* which does not come back here through clock_gettime() */
    double now = (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    if (now >= thread.mood_ends)
        change_mood(now, time.tv_nsec);
    if (longest_pause_s <= 0 || now < thread.rest_ends || erand48(thread.random) >= thread.chance)
        return;
    double pause =
        longest_pause_s * pow(SHORTEST_PAUSE_S / longest_pause_s, erand48(thread.random));
    int error = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    usleep((useconds_t)(pause * 1e6));
    pthread_setcancelstate(cancel_state, NULL);
    errno = error;
    /* Keeps tests that make a million calls within their patience. */
    thread.rest_ends = now + pause * (1 + pow(erand48(thread.random), 4) * 8);
}

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
#define PAUSE_AROUND(type, name, parameters, arguments)                                            \
    type name parameters                                                                           \
    {                                                                                              \
        static type(*_Atomic real) parameters;                                                     \
        if (!real)                                                                                 \
            real = dlsym(RTLD_NEXT, #name);                                                        \
        perhaps_pause();                                                                           \
        type result = real arguments;                                                              \
        perhaps_pause();                                                                           \
        return result;                                                                             \
    }

PAUSE_AROUND(int, epoll_wait, (int a, struct epoll_event *b, int c, int d), (a, b, c, d))
PAUSE_AROUND(int, poll, (struct pollfd a[], nfds_t b, int c), (a, b, c))
PAUSE_AROUND(ssize_t, recv, (int a, void *b, size_t c, int d), (a, b, c, d))
PAUSE_AROUND(ssize_t, recvmsg, (int a, struct msghdr *b, int c), (a, b, c))
PAUSE_AROUND(ssize_t, send, (int a, const void *b, size_t c, int d), (a, b, c, d))
PAUSE_AROUND(ssize_t, sendmsg, (int a, const struct msghdr *b, int c), (a, b, c))
PAUSE_AROUND(ssize_t, write, (int a, const void *b, size_t c), (a, b, c))
PAUSE_AROUND(ssize_t, writev, (int a, const struct iovec *b, int c), (a, b, c))
PAUSE_AROUND(ssize_t, read, (int a, void *b, size_t c), (a, b, c))
PAUSE_AROUND(int, eventfd_write, (int a, eventfd_t b), (a, b))
PAUSE_AROUND(int, close, (int a), (a))
PAUSE_AROUND(int, clock_gettime, (clockid_t a, struct timespec *b), (a, b))
PAUSE_AROUND(int, kill, (pid_t a, int b), (a, b))
PAUSE_AROUND(pid_t, waitpid, (pid_t a, int *b, int c), (a, b, c))
PAUSE_AROUND(int, fdatasync, (int a), (a))
PAUSE_AROUND(int, pthread_mutex_lock, (pthread_mutex_t a[]), (a))
PAUSE_AROUND(int, pthread_mutex_unlock, (pthread_mutex_t a[]), (a))
PAUSE_AROUND(int, sem_post, (sem_t a[]), (a))
PAUSE_AROUND(int, sem_wait, (sem_t a[]), (a))
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
