/* `services SOCKET COUNT` stands in for that many services: each has the executor `pool` open, and
 * runs ten tasks a second. It runs until it is killed. */
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/executor.h"

#define MOST_SERVICES 1000

static int do_nothing(void *argument)
{
    return argument != NULL;
}

int main(int argc, char **argv)
{
    static executor_pool *pools[MOST_SERVICES];
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (count < 1 || count > MOST_SERVICES)
        errx(2, "usage: services SOCKET COUNT, up to %d", MOST_SERVICES);
    struct executor_pool_options options = {.socket_path = argv[1]};
    /* Spread over a second, as separate services' reports would be. */
    for (long i = 0; i < count; i++, usleep((useconds_t)(1000000 / count)))
        if (executor_pool_open("pool", &options, &pools[i]) != EXECUTOR_OK)
            errx(1, "%s", executor_last_error());
    for (;; usleep(100000))
        for (long i = 0; i < count; i++)
            executor_pool_try_submit(pools[i], &(struct executor_job){.run = do_nothing}, NULL);
}
