/* Submits one task at a time through libexecutor. */
#include "bench/base/measure.h"
#include "client/executor.h"

static executor_client *client;
static struct slice payload;

static void submit(void)
{
    if (executor_submit(client, "jobs", payload.data, payload.size, NULL, NULL))
        errx(1, "%s", executor_last_error());
}

int main(int count, char **words)
{
    if (count != 4)
        errx(2, "usage: library SECONDS SOCKET PAYLOAD-SIZE");
    payload = make_payload(parse_count(words[3]));
    if (executor_client_new(&(struct executor_client_options){.socket_path = words[2]}, &client))
        errx(1, "%s", executor_last_error());
    measure_steps(1, parse_seconds_ns(words[1]), submit);
    executor_client_free(client);
    return 0;
}
