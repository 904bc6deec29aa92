#include "tests/unit/store/shim.h"

#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <unistd.h>

#include "daemon/base/containers.h"

#define STEPS_PER_CALL 10

/* A write, or without `data` a truncation to `offset`. */
struct change {
    int64_t offset;
    struct blob *data;
    bool synced;
    struct change *prev, *next;
};

struct history {
    char *path;
    struct change *changes;
    struct history *next;
};

struct file {
    const char *path;
    const sqlite3_io_methods *real;
    sqlite3_io_methods methods;
};

static sqlite3_vfs *real_vfs, vfs;
static atomic_long steps, syncs;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct state {
    enum shim_fault fault;
    int countdown;
    bool struck, tracking, normal, normal_hidden;
    long unsynced, unsynced_limit;
    struct history *histories;
} state;

/* Our part of a file lies after the real VFS's, whose methods we replace in place. */
static struct file *extras(sqlite3_file *file)
{
    return (struct file *)((char *)file + real_vfs->szOsFile);
}

static struct history *history_of(const char *path)
{
    struct history *history;
    LL_FOREACH(state.histories, history) {
        if (strcmp(history->path, path) == 0)
            return history;
    }
    history = NEW(struct history);
    history->path = must(strdup(path));
    LL_PREPEND(state.histories, history);
    return history;
}

static void forget_changes(struct history *history)
{
    struct change *change, *next;
    LL_FOREACH_SAFE(history->changes, change, next) {
        blob_unref(change->data);
        free(change);
    }
    history->changes = NULL;
}

static bool powered(void)
{
    return !(state.struck && state.fault == SHIM_POWER_LOSS);
}

static void record(const char *path, int64_t offset, const void *data, size_t size)
{
    if (!state.tracking || !path || !powered())
        return;
    struct change *change = NEW(struct change);
    change->offset = offset;
    change->data = data ? blob_new(data, size) : NULL;
    struct history *history = history_of(path);
    DL_APPEND(history->changes, change);
}

static bool strikes(void)
{
    if (state.fault == SHIM_NONE || state.countdown-- > 0)
        return false;
    state.struck = true;
    if (state.fault == SHIM_FAIL_ONCE)
        state.fault = SHIM_NONE;
    return true;
}

static int shim_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    pthread_mutex_lock(&lock);
    int code = SQLITE_OK;
    state.unsynced += size;
    if (strikes())
        code = state.fault == SHIM_FULL ? SQLITE_FULL : SQLITE_IOERR_WRITE;
    else if (state.unsynced_limit && state.unsynced > state.unsynced_limit)
        code = SQLITE_FULL;
    if (code == SQLITE_OK)
        record(extras(file)->path, offset, data, size);
    else
        state.unsynced = 0;
    pthread_mutex_unlock(&lock);
    return code ?: extras(file)->real->xWrite(file, data, size, offset);
}

static int shim_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    pthread_mutex_lock(&lock);
    record(extras(file)->path, size, NULL, 0);
    pthread_mutex_unlock(&lock);
    return extras(file)->real->xTruncate(file, size);
}

static int shim_sync(sqlite3_file *file, UNUSED int flags)
{
    pthread_mutex_lock(&lock);
    syncs++;
    state.unsynced = 0;
    bool fails = state.fault != SHIM_FULL && strikes();
    if (!fails && state.tracking && extras(file)->path)
        for (struct change *c = history_of(extras(file)->path)->changes; c; c = c->next)
            c->synced = true;
    pthread_mutex_unlock(&lock);
    return fails ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int shim_control(sqlite3_file *file, int request, void *argument)
{
    char **pragma = argument; /* the result, the name and the value */
    if (request == SQLITE_FCNTL_PRAGMA && state.normal && strcmp(pragma[1], "synchronous") == 0) {
        if (pragma[2] && strcmp(pragma[2], "NORMAL") != 0)
            return SQLITE_OK;
        if (!pragma[2] && state.normal_hidden) {
            pragma[0] = sqlite3_mprintf("2");
            return SQLITE_OK;
        }
    }
    return extras(file)->real->xFileControl(file, request, argument);
}

static int shim_open(UNUSED sqlite3_vfs *self, const char *path, sqlite3_file *file, int flags,
                     int *flags_out)
{
    int code = real_vfs->xOpen(real_vfs, path, file, flags, flags_out);
    if (code != SQLITE_OK)
        return code;
    struct file *ours = extras(file);
    *ours = (struct file){.path = path, .real = file->pMethods, .methods = *file->pMethods};
    ours->methods.xWrite = shim_write;
    ours->methods.xTruncate = shim_truncate;
    ours->methods.xSync = shim_sync;
    ours->methods.xFileControl = shim_control;
    file->pMethods = &ours->methods;
    return SQLITE_OK;
}

static int shim_delete(UNUSED sqlite3_vfs *self, const char *path, UNUSED int sync_folder)
{
    pthread_mutex_lock(&lock);
    if (state.tracking && powered())
        forget_changes(history_of(path));
    pthread_mutex_unlock(&lock);
    return real_vfs->xDelete(real_vfs, path, 0);
}

static int count_steps(UNUSED void *context)
{
    steps += STEPS_PER_CALL;
    return 0;
}

static int set_up_connection(sqlite3 *connection, UNUSED char **error, UNUSED const void *api)
{
    sqlite3_progress_handler(connection, STEPS_PER_CALL, count_steps, NULL);
    if (state.normal)
        sqlite3_exec(connection, "PRAGMA synchronous = NORMAL", NULL, NULL, NULL);
    return SQLITE_OK;
}

void shim_reset(void)
{
    if (!real_vfs) {
        real_vfs = sqlite3_vfs_find(NULL);
        vfs = *real_vfs;
        vfs.zName = "shim";
        vfs.szOsFile += sizeof(struct file);
        vfs.xOpen = shim_open;
        vfs.xDelete = shim_delete;
        sqlite3_vfs_register(&vfs, true);
        sqlite3_auto_extension((void (*)(void))set_up_connection);
    }
    struct history *history, *next;
    LL_FOREACH_SAFE(state.histories, history, next) {
        forget_changes(history);
        free(history->path);
        free(history);
    }
    state = (struct state){0};
}

void shim_set_fault(enum shim_fault fault, int after)
{
    pthread_mutex_lock(&lock);
    state.fault = fault;
    state.countdown = after;
    state.struck = false;
    pthread_mutex_unlock(&lock);
}

bool shim_fault_struck(void)
{
    pthread_mutex_lock(&lock);
    bool struck = state.struck;
    pthread_mutex_unlock(&lock);
    return struck;
}

void shim_limit_unsynced(long bytes)
{
    pthread_mutex_lock(&lock);
    state.unsynced_limit = bytes;
    pthread_mutex_unlock(&lock);
}

void shim_track_files(void)
{
    state.tracking = true;
}

static void restore_file(const struct history *history, unsigned *seed)
{
    unlink(history->path);
    if (!history->changes)
        return;
    int fd = open(history->path, O_WRONLY | O_CREAT, 0600);
    for (const struct change *change = history->changes; change; change = change->next) {
        if (!change->synced && (!seed || rand_r(seed) % 4 == 0))
            continue;
        if ((change->data ? pwrite(fd, change->data->data, change->data->size, change->offset)
                          : ftruncate(fd, change->offset)) < 0)
            abort();
    }
    close(fd);
}

void shim_restore_after_power_loss(unsigned *seed)
{
    for (const struct history *history = state.histories; history; history = history->next)
        restore_file(history, seed);
    shim_reset();
}

void shim_force_synchronous_normal(bool hidden)
{
    state.normal = true;
    state.normal_hidden = hidden;
}

long shim_syncs(void)
{
    return syncs;
}

long shim_steps(void)
{
    return steps;
}
