#include "daemon/registry/crew.h"

#include "daemon/config/file.h"
#include "daemon/registry/health.h"
#include "daemon/registry/outcome.h"

/* One pool thread's. The loop may follow `task`: it is cleared before the loop hears of the end. */
struct seat {
    struct runner *runner;
    _Atomic(struct task *) task;
    struct seat *prev, *next;
};

/* From here to thread_stop(), on a pool thread. */

static void *thread_start(void *context)
{
    struct crew *crew = context;
    struct seat *seat = NEW(struct seat);
    seat->runner = runner_new(crew->handler);
    pthread_mutex_lock(&crew->registry->seats_lock);
    DL_APPEND(crew->registry->seats, seat);
    pthread_mutex_unlock(&crew->registry->seats_lock);
    if (atomic_load(&crew->prestart))
        runner_refresh(seat->runner);
    return seat;
}

static void run(void *context, void *thread, struct pool_task *slot)
{
    struct crew *crew = context;
    struct seat *seat = thread;
    struct task *task = task_of_slot(slot);
    struct attempt *attempt = &task->attempt;
    int64_t now_ns = clock_now_ns();
    if (now_ns >= task->expires_ns || atomic_load(&attempt->stop) != STOP_NONE ||
        claim_has_ended(task))
        return;
    attempt->deadline_ns =
        MIN(attempt->deadline_ns, clock_add(now_ns, atomic_load(&crew->timeout_ns)));
    atomic_store_explicit(&task->started_ns, now_ns, memory_order_release);
    atomic_store_explicit(&seat->task, task, memory_order_release);
    runner_run(seat->runner, attempt);
    task->run_ns = clock_now_ns() - now_ns;
    atomic_store_explicit(&seat->task, NULL, memory_order_release);
}

static void done(void *context, struct pool_task *slot)
{
    struct crew *crew = context;
    struct task *task = task_of_slot(slot);
    task->finished.run = task_attempt_finished;
    loop_post(crew->registry->loop, &task->finished);
}

static void thread_refresh(UNUSED void *context, void *thread)
{
    struct seat *seat = thread;
    runner_refresh(seat->runner);
}

static void terminated(void *context)
{
    struct crew *crew = context;
    loop_post(crew->registry->loop, &crew->gone);
}

static void thread_stop(void *context, void *thread)
{
    struct crew *crew = context;
    struct seat *seat = thread;
    pthread_mutex_lock(&crew->registry->seats_lock);
    DL_DELETE(crew->registry->seats, seat);
    pthread_mutex_unlock(&crew->registry->seats_lock);
    runner_free(seat->runner);
    free(seat);
}

static void crew_free(struct loop_call *call)
{
    struct crew *crew = CONTAINER_OF(call, struct crew, gone);
    pool_destroy(crew->pool);
    handler_free(crew->handler);
    crew->registry->crews--;
    free(crew);
}

static void hire(struct crew *crew, struct executor *executor,
                 const struct handler_options *options)
{
    struct pool_hooks hooks = {
        .context = crew,
        .thread_start = thread_start,
        .run = run,
        .done = done,
        .thread_refresh = thread_refresh,
        .thread_stop = thread_stop,
        .terminated = terminated,
    };
    crew->registry = executor->registry;
    crew->registry->crews++;
    crew->gone.run = crew_free;
    crew->handler = handler_new(crew->registry->handlers, executor->name, options);
    if (pool_create(executor->name, &executor->settings.pool, &hooks, &crew->pool) < 0)
        out_of_memory();
    executor->crew = crew;
    executor->gated = false;
}

void crew_configure(struct executor *executor)
{
    struct handler_options options = {
        .config = &executor->config->handler,
        .kill_after_ns = executor->settings.kill_after_ns,
        .max_result = executor->registry->config->max_payload,
        .starts = {executor->registry->loop, health_note_start, executor},
    };
    struct crew *crew = executor->crew ?: NEW(struct crew);
    crew->kind = options.config->kind;
    atomic_store(&crew->timeout_ns, executor->settings.timeout_ns);
    atomic_store(&crew->prestart, executor->settings.pool.prestart);
    if (!executor->crew) {
        hire(crew, executor, &options);
        return;
    }
    if (handler_update(crew->handler, &options))
        pool_refresh(crew->pool);
    pool_configure(crew->pool, &executor->settings.pool);
}

void crew_dismiss(struct crew *crew)
{
    pool_drain(crew->pool);
}

/* 0 if it has none, or has gone. */
static uint64_t task_id_in_environment(pid_t process)
{
    static const char name[] = "EXECUTOR_TASK_ID=";
    char *path = format_string("/proc/%d/environ", process);
    struct buffer variables = {0};
    uint64_t id = 0;
    file_read(path, &variables);
    const char *at = buffer_string(&variables), *end = at + variables.size;
    for (; at < end && !id; at += strlen(at) + 1)
        if (strncmp(at, name, sizeof name - 1) == 0)
            id = strtoull(at + sizeof name - 1, NULL, 10);
    buffer_free(&variables);
    free(path);
    return id;
}

/* A command can be calling already when its thread has yet to hear which process it is. */
static struct task *task_of_new_command(const struct registry *registry, pid_t process_group)
{
    struct task *task = task_find(registry, task_id_in_environment(process_group));
    if (!task || !task_is_running(task) || task->executor->crew->kind != HANDLER_COMMAND)
        return NULL;
    pid_t known = atomic_load(&task->attempt.process_group);
    return known == 0 || known == process_group ? task : NULL;
}

struct task *crew_task_of_group(struct registry *registry, pid_t process_group)
{
    struct task *found = NULL;
    bool has_new_command = false;
    pthread_mutex_lock(&registry->seats_lock);
    for (struct seat *seat = registry->seats; seat && !found; seat = seat->next) {
        struct task *task = atomic_load(&seat->task);
        if (!task)
            continue;
        pid_t known = atomic_load(&task->attempt.process_group);
        if (known == process_group)
            found = task;
        has_new_command |= known == 0 && task->executor->crew->kind == HANDLER_COMMAND;
    }
    pthread_mutex_unlock(&registry->seats_lock);
    return !found && has_new_command ? task_of_new_command(registry, process_group) : found;
}

void crew_each_running(struct registry *registry,
                       void (*visit)(void *context, const struct task *task), void *context)
{
    pthread_mutex_lock(&registry->seats_lock);
    for (struct seat *seat = registry->seats; seat; seat = seat->next) {
        const struct task *task = atomic_load(&seat->task);
        if (task)
            visit(context, task);
    }
    pthread_mutex_unlock(&registry->seats_lock);
}
