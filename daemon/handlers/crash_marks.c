#include "daemon/handlers/crash_marks.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "daemon/base/containers.h"
#include "daemon/base/log.h"
#include "daemon/handlers/database_lock.h"
#include "daemon/handlers/descriptors.h"

#define MAGIC UINT64_C(0x316b72616d647865) /* "exdmark1" */
#define MOST_MARKS (256 * KIB)
#define GROWTH (4 * KIB)
/* A suspect may have been cancelled, and then never comes back to be cleared. */
#define SUSPICION_MS (30 * 24 * HOUR / MILLISECOND)

/* All of it is mapped, so that marks never move, but the file holds only the first ones. */
struct mark_file {
    uint64_t magic;
    bool stopped_cleanly;
    struct mark marks[MOST_MARKS];
};

struct suspect {
    uint64_t task_id;
    struct mark *mark;
    UT_hash_handle hh;
};

struct crash_marks {
    char *path;
    struct suspect *suspects; /* fixed once open, so it is read without the lock */

    pthread_mutex_t lock;
    int fd;
    struct mark_file *file; /* or NULL */
    size_t count;
    struct buffer spare; /* of pointers to marks */
};

static size_t file_size(size_t count)
{
    return offsetof(struct mark_file, marks) + count * sizeof(struct mark);
}

static void add_spare(struct crash_marks *marks, struct mark *mark)
{
    mark->task_id = 0;
    mark->state = MARK_RUNNING;
    buffer_append(&marks->spare, &mark, sizeof mark);
}

static bool map_file(struct crash_marks *marks)
{
    void *file = mmap(NULL, sizeof *marks->file, PROT_READ | PROT_WRITE, MAP_SHARED, marks->fd, 0);
    if (file != MAP_FAILED)
        marks->file = file;
    return file != MAP_FAILED;
}

/* Returns whether the mark is still needed. */
static bool review(struct mark *mark, bool stopped_cleanly, int64_t now_ms)
{
    uint32_t state = mark->state;
    if (!mark->task_id || state > MARK_CULPRIT || (state == MARK_RUNNING && stopped_cleanly))
        return false;
    if (state == MARK_RUNNING || state == MARK_ALONE) {
        mark->state = state == MARK_ALONE && !stopped_cleanly ? MARK_CRASHED : MARK_SUSPECT;
        mark->crashed_at_ms = now_ms;
    }
    return mark->crashed_at_ms > now_ms - SUSPICION_MS;
}

static void gather_suspects(struct crash_marks *marks)
{
    int64_t now_ms = clock_wall_ms();
    size_t interrupted = 0;
    for (struct mark *mark = marks->file->marks; mark < marks->file->marks + marks->count; mark++) {
        if (!review(mark, marks->file->stopped_cleanly, now_ms) ||
            crash_marks_find(marks, mark->task_id)) {
            add_spare(marks, mark);
            continue;
        }
        struct suspect *suspect = NEW(struct suspect);
        *suspect = (struct suspect){.task_id = mark->task_id, .mark = mark};
        HASH_ADD(hh, marks->suspects, task_id, sizeof(uint64_t), suspect);
        interrupted += mark->crashed_at_ms == now_ms;
    }
    marks->file->stopped_cleanly = false;
    if (interrupted)
        log_warning("plugin tasks interrupted when the daemon last ended: %zu; each will run alone",
                    interrupted);
}

/* A file that is not ours in every respect is emptied. Returns false with errno set. */
static bool load(struct crash_marks *marks, bool forget)
{
    marks->fd = open(marks->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (marks->fd < 0)
        return errno == ENOENT;
    struct stat file;
    if (fstat(marks->fd, &file) < 0 || !map_file(marks))
        return false;
    size_t size = file.st_size;
    if (forget || size < file_size(1) || size > file_size(MOST_MARKS) ||
        marks->file->magic != MAGIC)
        return ftruncate(marks->fd, 0) == 0;
    marks->count = (size - file_size(0)) / sizeof(struct mark);
    gather_suspects(marks);
    return true;
}

struct crash_marks *crash_marks_open(const char *database, bool forget, struct buffer *error)
{
    struct crash_marks *marks = NEW(struct crash_marks);
    marks->path = database_sibling(database, "-marks");
    pthread_mutex_init(&marks->lock, NULL);
    if (load(marks, forget))
        return marks;
    buffer_printf(error, "cannot read %s: %m", marks->path);
    crash_marks_close(marks);
    return NULL;
}

void crash_marks_note_clean_stop(struct crash_marks *marks)
{
    pthread_mutex_lock(&marks->lock);
    if (marks->count)
        marks->file->stopped_cleanly = true;
    pthread_mutex_unlock(&marks->lock);
}

void crash_marks_close(struct crash_marks *marks)
{
    if (!marks)
        return;
    struct suspect *suspect = marks->suspects;
    HASH_CLEAR(hh, marks->suspects);
    for (struct suspect *next; suspect; suspect = next) {
        next = suspect->hh.next;
        free(suspect);
    }
    if (marks->file)
        munmap(marks->file, sizeof *marks->file);
    fd_close(&marks->fd);
    buffer_free(&marks->spare);
    pthread_mutex_destroy(&marks->lock);
    free(marks->path);
    free(marks);
}

/* Allocates the blocks now, since a store to a hole on a full disk is a SIGBUS. Sets errno. */
static bool grow(struct crash_marks *marks)
{
    if (marks->fd < 0)
        marks->fd = open(marks->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (marks->fd < 0 || (!marks->file && !map_file(marks)))
        return false;
    size_t count = marks->count + GROWTH / sizeof(struct mark);
    errno = count > MOST_MARKS ? EFBIG : posix_fallocate(marks->fd, 0, (off_t)file_size(count));
    if (errno)
        return false;
    marks->file->magic = MAGIC;
    while (marks->count < count)
        add_spare(marks, &marks->file->marks[marks->count++]);
    return true;
}

struct mark *crash_marks_take(struct crash_marks *marks, struct buffer *error)
{
    struct mark *mark = NULL;
    pthread_mutex_lock(&marks->lock);
    if (marks->spare.size || grow(marks)) {
        if (marks->spare.failed)
            out_of_memory();
        memcpy(&mark, marks->spare.data, sizeof mark);
        buffer_consume(&marks->spare, sizeof mark);
    } else {
        buffer_printf(error, "cannot write %s: %m", marks->path);
    }
    pthread_mutex_unlock(&marks->lock);
    return mark;
}

void crash_marks_give_back(struct crash_marks *marks, struct mark *mark)
{
    pthread_mutex_lock(&marks->lock);
    add_spare(marks, mark);
    pthread_mutex_unlock(&marks->lock);
}

struct mark *crash_marks_find(const struct crash_marks *marks, uint64_t task_id)
{
    struct suspect *suspect;
    HASH_FIND(hh, marks->suspects, &task_id, sizeof task_id, suspect);
    return suspect && suspect->mark->task_id == task_id ? suspect->mark : NULL;
}
