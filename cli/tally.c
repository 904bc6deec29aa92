#include "cli/tally.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/report.h"
#include "common/clock.h"
#include "common/text.h"
#include "daemon/base/memory.h"

#define REDRAW_INTERVAL (100 * MILLISECOND)
#define ERASE_LINE "\r\x1b[K"

struct tally {
    bool waits, json, shows_progress;
    int64_t started_ns;
    pthread_t painter;
    sem_t finished;

    pthread_mutex_t lock; /* guards the rest, and both output streams */
    size_t accepted, refused, succeeded, failed;
    bool progress_drawn;
    int status;
};

static void draw_progress(struct tally *tally)
{
    struct buffer line = {0};
    buffer_printf(&line, ERASE_LINE "%zu submitted", tally->accepted);
    if (tally->waits)
        buffer_printf(&line, ", %zu succeeded", tally->succeeded);
    if (tally->failed)
        buffer_printf(&line, ", %zu failed", tally->failed);
    if (tally->refused)
        buffer_printf(&line, ", %zu refused", tally->refused);
    buffer_printf(&line, " in %.1fs", (double)(clock_now_ns() - tally->started_ns) / SECOND);
    fputs(buffer_string(&line), stderr);
    buffer_free(&line);
    tally->progress_drawn = true;
}

/* A thread of its own, since the others may wait for a long time. */
static void *paint(void *argument)
{
    struct tally *tally = argument;
    for (;;) {
        struct timespec next = clock_timespec(clock_now_ns() + REDRAW_INTERVAL);
        if (sem_clockwait(&tally->finished, CLOCK_MONOTONIC, &next) == 0)
            return NULL;
        pthread_mutex_lock(&tally->lock);
        draw_progress(tally);
        pthread_mutex_unlock(&tally->lock);
    }
}

struct tally *tally_start(bool waits, bool json)
{
    struct tally *tally = NEW(struct tally);
    *tally = (struct tally){waits, json, .started_ns = clock_now_ns(),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&tally->finished, 0, 0);
    /* Not while someone types the lines, which it would overwrite. */
    bool wanted =
        isatty(STDERR_FILENO) && !isatty(STDIN_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
    tally->shows_progress = wanted && pthread_create(&tally->painter, NULL, paint, tally) == 0;
    return tally;
}

static void begin_output(struct tally *tally)
{
    pthread_mutex_lock(&tally->lock);
    if (tally->progress_drawn)
        fputs(ERASE_LINE, stderr);
    tally->progress_drawn = false;
}

static void end_output(struct tally *tally, enum executor_code code)
{
    fflush(stdout);
    tally->status = exit_status_worse(tally->status, exit_status_of(code));
    pthread_mutex_unlock(&tally->lock);
}

/* `text.data` is NULL if there is neither a result nor an error. */
static void print_record(struct line_task task, enum executor_code code, struct slice text)
{
    json_t *record = must(json_pack("{s:I, s:o, s:s}", "line", (json_int_t)task.line, "id",
                                    task.id ? json_integer(task.id) : json_null(), "code",
                                    executor_code_name(code)));
    if (text.data) {
        struct buffer valid = {0};
        text_append_utf8(&valid, text);
        const char *data = buffer_string(&valid);
        json_object_set_new(record, code ? "error" : "result",
                            must(valid.failed ? NULL : json_stringn(data, valid.size)));
        buffer_free(&valid);
    }
    print_json(record);
    json_decref(record);
}

void tally_accepted(struct tally *tally, const struct line_task *tasks, size_t count)
{
    begin_output(tally);
    tally->accepted += count;
    for (size_t i = 0; i < count && !tally->waits; i++) {
        if (tally->json)
            print_record(tasks[i], EXECUTOR_OK, (struct slice){0});
        else
            printf("%" PRId64 "\n", tasks[i].id);
    }
    end_output(tally, EXECUTOR_OK);
}

void tally_refused(struct tally *tally, size_t first_line, size_t count, enum executor_code code,
                   const char *reason)
{
    begin_output(tally);
    tally->refused += count;
    if (tally->json)
        for (size_t i = 0; i < count; i++)
            print_record((struct line_task){.line = first_line + i}, code, slice_of(reason));
    else if (count == 1)
        report("line %zu: %s", first_line, reason);
    else
        report("lines %zu-%zu: %s", first_line, first_line + count - 1, reason);
    end_output(tally, code);
}

void tally_ended(struct tally *tally, struct line_task task, enum executor_code code,
                 struct slice text)
{
    begin_output(tally);
    *(code ? &tally->failed : &tally->succeeded) += 1;
    if (tally->json)
        print_record(task, code, text);
    else if (code)
        report("line %zu: task %" PRId64 ": %.*s", task.line, task.id, (int)text.size, text.data);
    else
        print_bytes_as_line(text);
    end_output(tally, code);
}

int tally_finish(struct tally *tally)
{
    if (tally->shows_progress) {
        sem_post(&tally->finished);
        pthread_join(tally->painter, NULL);
        draw_progress(tally);
        fputc('\n', stderr);
    }
    int status = tally->status;
    sem_destroy(&tally->finished);
    free(tally);
    return status;
}
