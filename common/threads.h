#pragma once

#include <pthread.h>
#include <signal.h>

/* Starts a thread that has every signal blocked. Returns 0 or an errno. */
static inline int thread_create(pthread_t *thread, void *(*function)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, function, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
