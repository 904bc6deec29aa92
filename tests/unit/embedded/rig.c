#include "tests/unit/embedded/rig.h"

struct rig rig;

int rig_set_up(void **state)
{
    unsetenv("EXECUTORD_INSTANCE");
    peer_set_up(state);
    rig = (struct rig){.peer = *state};
    return 0;
}

int rig_tear_down(void **state)
{
    for (size_t i = 0; i < rig.probe_count; i++)
        open_gate(&rig.probes[i]);
    close_pool();
    for (size_t i = 0; i < rig.probe_count; i++) {
        struct probe *probe = &rig.probes[i];
        int ends = probe->future != NULL;
        assert_in_range(probe->runs, 0, ends);
        assert_int_equal(probe->dones, ends);
        assert_int_equal(probe->releases, ends);
        if (probe->future)
            assert_int_equal(executor_future_wait(probe->future, 0), probe->outcome);
        executor_future_free(probe->future);
    }
    assert_int_equal(rig.thread_starts, rig.thread_stops);
    return peer_tear_down(state);
}

static void count_start(void *context)
{
    ((struct rig *)context)->thread_starts++;
}

static void count_stop(void *context)
{
    ((struct rig *)context)->thread_stops++;
}

static void count_rejection(void *context, enum executor_code why, void *argument)
{
    struct rig *counts = context;
    counts->rejections[why]++;
    counts->last_rejected = argument;
}

struct executor_pool_options rig_options(void)
{
    return (struct executor_pool_options){.socket_path = rig.peer->path,
                                          .join_timeout_ms = EXECUTOR_FOREVER,
                                          .context = &rig,
                                          .thread_start = count_start,
                                          .thread_stop = count_stop,
                                          .rejected = count_rejection};
}

void open_alone(const char *settings)
{
    unlink(rig.peer->path);
    struct executor_pool_options options = rig_options();
    options.fallback = settings;
    assert_code(executor_pool_open("alone", &options, &rig.pool), OK);
}

void close_pool(void)
{
    assert_code(executor_pool_close(rig.pool), OK);
    rig.pool = NULL;
}

struct executor_pool_status status_now(void)
{
    struct executor_pool_status status;
    assert_code(executor_pool_inspect(rig.pool, &status), OK);
    return status;
}

const struct figures *figures_now(void)
{
    static struct figures figures;
    workers_gather(rig.pool, &figures);
    return &figures;
}

static int run_probe(void *argument)
{
    struct probe *probe = argument;
    probe->thread = gettid();
    probe->place = ++rig.started;
    probe->runs++;
    if (probe->gated)
        sem_wait(&probe->gate);
    return probe->body ? probe->body(probe) : 0;
}

static void note_done(void *argument, enum executor_code outcome)
{
    struct probe *probe = argument;
    probe->outcome = outcome;
    probe->dones += probe->releases == 0 ? 1 : 100;
}

static void note_release(void *argument)
{
    ((struct probe *)argument)->releases++;
}

struct probe *new_probe(int (*body)(struct probe *probe))
{
    assert_true(rig.probe_count < COUNT_OF(rig.probes));
    struct probe *probe = &rig.probes[rig.probe_count++];
    probe->body = body;
    probe->job = (struct executor_job){
        .run = run_probe, .argument = probe, .done = note_done, .release = note_release};
    sem_init(&probe->gate, 0, 0);
    return probe;
}

struct probe *new_gated(int (*body)(struct probe *probe))
{
    struct probe *probe = new_probe(body);
    probe->gated = true;
    return probe;
}

enum executor_code offer(struct probe *probe)
{
    return executor_pool_submit(rig.pool, &probe->job, &probe->future);
}

struct probe *submit(struct probe *probe)
{
    assert_code(offer(probe), OK);
    return probe;
}

struct probe *start(struct probe *probe)
{
    submit(probe);
    EVENTUALLY(probe->runs);
    return probe;
}

void open_gate(struct probe *probe)
{
    sem_post(&probe->gate);
}

enum executor_code outcome_of(struct probe *probe)
{
    enum executor_code code = executor_future_wait(probe->future, EXECUTOR_FOREVER);
    assert_int_equal(probe->releases, 1);
    assert_int_equal(probe->outcome, code);
    return code;
}

int until_told_to_stop(struct probe *probe UNUSED)
{
    EVENTUALLY(executor_should_stop());
    return 0;
}
