/* starved SOCKET SCENARIO: prints the number of runs, then certain_tasks and uncertain_tasks.
 * Leaked memory shows under AddressSanitizer. */
#include <dirent.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/e2e/starved/starved.h"

#define LONGEST_RUN_SECONDS 20

const char *socket_path;
long failing_call, certain_tasks, uncertain_tasks;

static void (*scenario)(void);

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* On a new thread, which has kept no memory from earlier runs. */
static void *starve(void *for_good)
{
    famine_begin(failing_call, *(bool *)for_good);
    scenario();
    return NULL;
}

/* A run that hangs, or leaves a descriptor open, is ended by the alarm. */
static long sweep(bool for_good)
{
    int descriptors = count_descriptors();
    failing_call = 0;
    do {
        pthread_t thread;
        failing_call++;
        alarm(LONGEST_RUN_SECONDS);
        CHECK(pthread_create(&thread, NULL, starve, &for_good) == 0);
        pthread_join(thread, NULL);
        while (count_descriptors() != descriptors)
            usleep(100);
    } while (famine_end());
    return failing_call;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    socket_path = argv[1];
    scenario = strcmp(argv[2], "requests") == 0   ? make_requests
               : strcmp(argv[2], "opening") == 0  ? open_without_fallback
               : strcmp(argv[2], "embedded") == 0 ? use_embedded_pool
                                                  : use_bare_pool;
    long runs = sweep(false);
    runs += sweep(true);
    printf("%ld %ld %ld\n", runs, certain_tasks, uncertain_tasks);
    return 0;
}
