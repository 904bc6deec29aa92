#include "daemon/handlers/plugin_loader.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "daemon/base/containers.h"
#include "daemon/handlers/descriptors.h"

struct library {
    XXH128_hash_t digest;
    void *handle;
    struct library *next;
};

struct plugin_loader {
    pthread_mutex_t lock;
    struct library *libraries;
};

struct plugin_loader *plugin_loader_new(void)
{
    struct plugin_loader *loader = NEW(struct plugin_loader);
    pthread_mutex_init(&loader->lock, NULL);
    return loader;
}

void plugin_loader_free(struct plugin_loader *loader)
{
    struct library *library, *next;
    LL_FOREACH_SAFE(loader->libraries, library, next) {
        free(library);
    }
    pthread_mutex_destroy(&loader->lock);
    free(loader);
}

static bool read_file(const char *path, struct buffer *content, struct buffer *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file;
    ssize_t size = fd < 0 ? -1 : fstat(fd, &file);
    if (size == 0 && S_ISREG(file.st_mode))
        size = read(fd, must(buffer_reserve(content, file.st_size)), file.st_size);
    if (size < 0)
        buffer_printf(error, "%m");
    else
        content->size = size;
    fd_close(&fd);
    return size >= 0;
}

static bool holds(struct slice file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset;
}

/* dlopen() dies of SIGBUS on a file that is still being copied. */
static bool is_whole_elf(struct slice file)
{
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    if (!file.data || file.size < sizeof header || memcmp(file.data, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(&header, file.data, sizeof header);
    if (!holds(file, header.e_phoff, header.e_phnum * sizeof segment))
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        memcpy(&segment, file.data + header.e_phoff + i * sizeof segment, sizeof segment);
        if (!holds(file, segment.p_offset, segment.p_filesz))
            return false;
    }
    return true;
}

/* The copy stays open for good, so that no later one gets the same path. */
static void *open_copy(struct slice content, struct buffer *error)
{
    int copy = memory_file_new("plugin", content);
    if (copy < 0) {
        buffer_printf(error, "cannot copy it: %m");
        return NULL;
    }
    char *path = format_string("/proc/%d/fd/%d", getpid(), copy);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        const char *reason = dlerror();
        bool names_copy = strncmp(reason, path, strlen(path)) == 0;
        buffer_append_string(error, names_copy ? reason + strlen(path) + strlen(": ") : reason);
        fd_close(&copy);
    }
    free(path);
    return handle;
}

static void *find_or_open(struct plugin_loader *loader, struct slice content, struct buffer *error)
{
    if (!is_whole_elf(content)) {
        buffer_append_string(error, "it is not a complete shared object for this machine");
        return NULL;
    }
    XXH128_hash_t digest = XXH3_128bits(content.data, content.size);
    struct library *library;
    LL_FOREACH(loader->libraries, library) {
        if (XXH128_isEqual(library->digest, digest))
            return library->handle;
    }
    void *handle = open_copy(content, error);
    if (handle) {
        library = NEW(struct library);
        *library = (struct library){.digest = digest, .handle = handle};
        LL_PREPEND(loader->libraries, library);
    }
    return handle;
}

static const struct executor_plugin *entry_of(void *handle, struct buffer *error)
{
    const struct executor_plugin *plugin = dlsym(handle, "executor_plugin");
    if (!plugin)
        buffer_append_string(error, "it does not define executor_plugin; see executor_plugin.h");
    else if (plugin->abi != EXECUTOR_PLUGIN_ABI)
        buffer_printf(error, "it was built for ABI version %u, and this daemon has %u; rebuild it",
                      plugin->abi, EXECUTOR_PLUGIN_ABI);
    else if (!plugin->run)
        buffer_append_string(error, "its executor_plugin has no run function");
    else
        return plugin;
    return NULL;
}

const struct executor_plugin *plugin_load(struct plugin_loader *loader, const char *path,
                                          struct buffer *error)
{
    struct buffer content = {0}, reason = {0};
    void *handle = NULL;
    pthread_mutex_lock(&loader->lock);
    if (read_file(path, &content, &reason))
        handle = find_or_open(loader, (struct slice){content.data, content.size}, &reason);
    buffer_free(&content);
    pthread_mutex_unlock(&loader->lock);
    const struct executor_plugin *plugin = handle ? entry_of(handle, &reason) : NULL;
    if (!plugin)
        buffer_printf(error, "cannot load the plugin %s: %s", path, buffer_string(&reason));
    buffer_free(&reason);
    return plugin;
}
