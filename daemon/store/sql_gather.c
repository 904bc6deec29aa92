#include "daemon/store/sql_gather.h"

#include <pthread.h>
#include <sqlite3.h>

#include "daemon/base/memory.h"

/* SQLite's own VFS takes less than 128 KiB at a time. */
#define MOST_GATHERED (120 * KIB)
#define GROWTH_BYTES (4 * MOST_GATHERED)

/* Follows the underlying VFS's part of a log file, some of whose methods it replaces. */
struct gathered {
    const sqlite3_io_methods *underlying;
    sqlite3_io_methods methods;
    sqlite3_int64 offset; /* where `bytes` belong; just after the last write if there are none */
    size_t size;
    char *bytes;
    sqlite3_int64 known_length; /* the file is at least this long */
};

static sqlite3_vfs *underlying_vfs, vfs;

static struct gathered *gathered_of(sqlite3_file *file)
{
    return (struct gathered *)((char *)file + underlying_vfs->szOsFile);
}

static int flush(sqlite3_file *file)
{
    struct gathered *gathered = gathered_of(file);
    int size = (int)gathered->size;
    if (!size)
        return SQLITE_OK;
    gathered->size = 0;
    gathered->offset += size;
    return gathered->underlying->xWrite(file, gathered->bytes, size, gathered->offset - size);
}

/* One write is at most a page, which is at most 64 KiB. */
static int gather(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    struct gathered *gathered = gathered_of(file);
    if (offset != gathered->offset + (sqlite3_int64)gathered->size ||
        gathered->size + size > MOST_GATHERED) {
        int code = flush(file);
        if (code != SQLITE_OK)
            return code;
    }
    if (!gathered->size)
        gathered->offset = offset;
    memcpy(gathered->bytes + gathered->size, bytes, size);
    gathered->size += size;
    return SQLITE_OK;
}

static int flush_and_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    return flush(file) ?: gathered_of(file)->underlying->xRead(file, bytes, size, offset);
}

static int flush_and_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    struct gathered *gathered = gathered_of(file);
    int code = flush(file) ?: gathered->underlying->xTruncate(file, size);
    gathered->offset = gathered->known_length = 0;
    return code;
}

/* A sync that makes a file longer takes twice the time, so one commit does that for many. SQLite
 * ignores what follows its last frame, and nothing is lost if the zeros do not fit. */
static void grow_ahead(sqlite3_file *file)
{
    struct gathered *gathered = gathered_of(file);
    if (gathered->offset <= gathered->known_length ||
        gathered->underlying->xFileSize(file, &gathered->known_length) != SQLITE_OK ||
        gathered->offset < gathered->known_length)
        return;
    memset(gathered->bytes, 0, MOST_GATHERED);
    for (size_t grown = 0; grown < GROWTH_BYTES; grown += MOST_GATHERED) {
        if (gathered->underlying->xWrite(file, gathered->bytes, MOST_GATHERED,
                                         gathered->known_length) != SQLITE_OK)
            return;
        gathered->known_length += MOST_GATHERED;
    }
}

static int flush_and_sync(sqlite3_file *file, int flags)
{
    int code = flush(file);
    if (code != SQLITE_OK)
        return code;
    grow_ahead(file);
    return gathered_of(file)->underlying->xSync(file, flags);
}

static int flush_and_measure(sqlite3_file *file, sqlite3_int64 *size)
{
    return flush(file) ?: gathered_of(file)->underlying->xFileSize(file, size);
}

/* Whatever is left belongs to a transaction that never committed. */
static int discard_and_close(sqlite3_file *file)
{
    free(gathered_of(file)->bytes);
    return gathered_of(file)->underlying->xClose(file);
}

static int open_file(UNUSED sqlite3_vfs *self, const char *path, sqlite3_file *file, int flags,
                     int *flags_out)
{
    int code = underlying_vfs->xOpen(underlying_vfs, path, file, flags, flags_out);
    if (code != SQLITE_OK || !(flags & SQLITE_OPEN_WAL))
        return code;
    struct gathered *gathered = gathered_of(file);
    *gathered = (struct gathered){
        .underlying = file->pMethods,
        .methods = *file->pMethods,
        .bytes = must(malloc(MOST_GATHERED)),
    };
    gathered->methods.xWrite = gather;
    gathered->methods.xRead = flush_and_read;
    gathered->methods.xTruncate = flush_and_truncate;
    gathered->methods.xSync = flush_and_sync;
    gathered->methods.xFileSize = flush_and_measure;
    gathered->methods.xClose = discard_and_close;
    file->pMethods = &gathered->methods;
    return SQLITE_OK;
}

static void register_vfs(void)
{
    underlying_vfs = sqlite3_vfs_find(NULL);
    vfs = *underlying_vfs;
    vfs.zName = "gathering";
    vfs.szOsFile += sizeof(struct gathered);
    vfs.xOpen = open_file;
    sqlite3_vfs_register(&vfs, false);
}

const char *gathering_vfs(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    return vfs.zName;
}
