#include "tests/unit/pool/rig.h"

#include "pool/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct rig rig;

struct id_list {
    char text[JOBS * 4];
    int count;
};

static void add_id(struct id_list *list, int id)
{
    size_t used = strlen(list->text);
    snprintf(list->text + used, sizeof list->text - used, list->count++ ? ",%d" : "%d", id);
}

static const char *text_of(const struct id_list *list)
{
    return list->count ? list->text : "-";
}

static void *start_thread(void *context)
{
    ((struct rig *)context)->starts++;
    return calloc(1, sizeof(int));
}

static void run_job(UNUSED void *context, void *refreshes, struct pool_task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    job->thread = pthread_self();
    job->refreshes_seen = *(int *)refreshes;
    job->stage = JOB_RUNNING;
    sem_wait(&job->release);
    job->stage = JOB_RAN;
}

static void end_job(UNUSED void *context, struct pool_task *task)
{
    CONTAINER_OF(task, struct job, task)->stage = JOB_DONE;
}

static struct pool_task *task_in(UNUSED void *context, const union pool_note *note)
{
    return &rig.jobs[note->owner[0]].task;
}

static void run_note(void *context, void *refreshes, const union pool_note *note)
{
    run_job(context, refreshes, task_in(context, note));
    end_job(context, task_in(context, note));
}

static uint64_t reserve_records(UNUSED void *context, uint64_t notes)
{
    return rig.reserved = MIN(notes, JOBS - rig.missing_records);
}

static void refresh_thread(UNUSED void *context, void *refreshes)
{
    ++*(int *)refreshes;
    rig.refreshes++;
}

static void stop_thread(UNUSED void *context, void *refreshes)
{
    free(refreshes);
    rig.stops++;
}

static void note_termination(UNUSED void *context)
{
    rig.stops_at_termination = rig.stops;
    rig.terminations++;
}

struct pool_settings plain_settings(void)
{
    return (struct pool_settings){
        .core = 1,
        .max = 1,
        .keep_alive_ns = HOUR,
        .queue = 10,
        .queue_bytes = MIB,
        .grow_after_ns = POOL_GROW_ON_FULL_QUEUE,
        .block_timeout_ns = HOUR,
    };
}

void rig_open(const char *name)
{
    const struct pool_hooks hooks = {
        .context = &rig,
        .thread_start = start_thread,
        .run = run_job,
        .done = end_job,
        .thread_refresh = refresh_thread,
        .thread_stop = stop_thread,
        .terminated = note_termination,
        .notes = {run_note, reserve_records, task_in},
    };
    for (int id = 0; id < JOBS; id++)
        sem_init(&rig.jobs[id].release, 0, 0);
    assert_int_equal(pool_create(name, &rig.settings, &hooks, &rig.pool), 0);
}

int rig_close(UNUSED void **state)
{
    refuse_threads(false);
    for (int id = 0; id < JOBS; id++)
        sem_post(&rig.jobs[id].release);
    pool_destroy(rig.pool);
    bool ended_cleanly = rig.starts == rig.stops && rig.terminations == 1;
    memset(&rig, 0, sizeof rig);
    return ended_cleanly ? 0 : -1;
}

struct pool_task *task(int id)
{
    assert_in_range(id, 1, JOBS - 1);
    return &rig.jobs[id].task;
}

int id_of(const struct pool_task *task)
{
    return task ? (int)(CONTAINER_OF(task, struct job, task) - rig.jobs) : 0;
}

const char *ids_of(const struct pool_task *list)
{
    static struct id_list ids;
    ids = (struct id_list){0};
    for (; list; list = list->next)
        add_id(&ids, id_of(list));
    return text_of(&ids);
}

struct pool_task *stored(int id)
{
    task(id)->stored = true;
    return task(id);
}

struct pool_task *urgent(int id)
{
    task(id)->urgent = true;
    return task(id);
}

struct pool_task *sized(int id, size_t bytes)
{
    task(id)->bytes = bytes;
    return task(id);
}

struct pool_task *ranked(int id, int32_t priority, uint64_t sequence)
{
    task(id)->rank = (struct pool_rank){priority, sequence};
    return task(id);
}

struct pool_task *ready_at(int id, int64_t ready_ns)
{
    task(id)->ready_ns = ready_ns;
    return task(id);
}

static bool append(struct pool_task *task)
{
    union pool_note note = {.task = task, .bytes = task->bytes, .ready_ns = task->ready_ns};
    return pool_task_is_plain(task) && pool_append(rig.pool, &note);
}

enum pool_admission submit(struct pool_task *task)
{
    rig.evicted = NULL;
    return append(task) ? POOL_QUEUED : pool_submit(rig.pool, task, true, &rig.evicted);
}

bool append_note(int id)
{
    return pool_append(rig.pool, &(union pool_note){.bytes = 1, .ready_ns = id, .owner = {id}});
}

enum pool_admission offer(struct pool_task *task, unsigned flags)
{
    return pool_offer(rig.pool, task, flags);
}

void fill(int first, int last)
{
    for (int id = first; id <= last; id++)
        assert_in_range(submit(task(id)), POOL_STARTED, POOL_QUEUED);
}

void finish(int id)
{
    sem_post(&rig.jobs[id].release);
    EVENTUALLY(rig.jobs[id].stage == JOB_DONE);
}

int running_count(void)
{
    int count = 0;
    for (int id = 1; id < JOBS; id++)
        count += rig.jobs[id].stage == JOB_RUNNING;
    return count;
}

int running_id(void)
{
    for (int id = 1; id < JOBS; id++)
        if (rig.jobs[id].stage == JOB_RUNNING)
            return id;
    return 0;
}

const char *run_order(void)
{
    static struct id_list ids;
    ids = (struct id_list){0};
    while (pool_figures(rig.pool).active > 0) {
        EVENTUALLY(running_id() != 0);
        int id = running_id();
        add_id(&ids, id);
        finish(id);
    }
    return text_of(&ids);
}

/* The text names the pool's own counts only where they disagree with what the tasks show. */
static void describe(char *text, size_t size)
{
    struct id_list running = {0}, queued = {0};
    struct pool_figures figures = pool_figures(rig.pool);
    pool_acquire(&rig.pool->lock);
    for (int id = 1; id < JOBS; id++) {
        if (rig.jobs[id].stage == JOB_RUNNING)
            add_id(&running, id);
        if (rig.jobs[id].task.queue)
            add_id(&queued, id);
    }
    pool_release(&rig.pool->lock);
    int used = snprintf(text, size, "threads=%u running=%s queued=%s", figures.threads,
                        text_of(&running), text_of(&queued));
    if ((int)figures.active != running.count || (int)figures.queued != queued.count)
        snprintf(text + used, size - used, " but counts %u and %d", figures.active,
                 (int)figures.queued);
}

const char *settle(const char *wanted)
{
    static char text[JOBS * 10];
    int64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    do
        describe(text, sizeof text);
    while (strcmp(text, wanted) != 0 && pause_before(deadline_ns));
    return text;
}

bool pause_before(int64_t deadline_ns)
{
    usleep(50);
    return clock_now_ns() < deadline_ns;
}

static uint32_t blocked_submitters(void)
{
    pool_acquire(&rig.pool->lock);
    uint32_t blocked = rig.pool->blocked;
    pool_release(&rig.pool->lock);
    return blocked;
}

static void *make_call(void *argument)
{
    struct blocked_submit *call = argument;
    struct pool_task *evicted;
    call->admission = pool_submit(rig.pool, call->task, true, &evicted);
    return NULL;
}

void submit_blocked(struct blocked_submit *call, struct pool_task *task)
{
    uint32_t before = blocked_submitters();
    call->task = task;
    assert_int_equal(pthread_create(&call->thread, NULL, make_call, call), 0);
    EVENTUALLY(blocked_submitters() == before + 1);
}

enum pool_admission answer_to(struct blocked_submit *call)
{
    struct timespec deadline = clock_timespec(clock_read_ns(CLOCK_REALTIME) + PATIENCE_NS);
    assert_int_equal(pthread_timedjoin_np(call->thread, NULL, &deadline), 0);
    return call->admission;
}

void refuse_threads(bool refused)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, refused ? SIZE_MAX / 4 + 1 : 8 * MIB);
    assert_int_equal(pthread_setattr_default_np(&attributes), 0);
    pthread_attr_destroy(&attributes);
}

unsigned test_seed(void)
{
    const char *text = getenv("EXECUTORD_SEED");
    unsigned seed = text ? strtoul(text, NULL, 10) : 1;
    print_message("EXECUTORD_SEED=%u\n", seed);
    return seed;
}
