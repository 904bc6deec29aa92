/* The config file, read, checked and resolved. A config never changes once loaded. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/settings_layer.h"
#include "daemon/config/listen.h"

#define LONGEST_NAME 128

enum handler_kind {
    HANDLER_NONE, /* an embedded executor */
    HANDLER_COMMAND,
    HANDLER_WORKER,
    HANDLER_PLUGIN,
    HANDLER_HTTP,
};

/* Lists of strings end in NULL, and are empty rather than NULL. Paths are absolute. */
struct handler_config {
    enum handler_kind kind;
    char **argv; /* command, worker: as written */
    char *dir;
    char **env; /* NAME=value from env_file, then env; secret */

    int64_t start_timeout_ns; /* worker: the longest wait for READY */
    uint64_t max_tasks;       /* worker; 0: no limit */
    uint64_t max_memory;      /* worker; 0: no limit */

    char *plugin;

    char *url;
    char **headers;    /* http: "Name: value"; secret */
    char *unix_socket; /* http; or NULL */
    char *ca_file;     /* http; or NULL */
};

/* Names are looked up while loading, so the loop never waits for a directory service. */
struct principals {
    bool stated;
    uid_t *users;
    size_t user_count;
    gid_t *groups;
    size_t group_count;
};

struct executor_config {
    char *name;
    char *type; /* or NULL */
    struct settings settings;
    struct settings_layer layer; /* what `settings` was resolved from, types included */
    /* Another executor, which is hosted if this one is; or NULL. Chains have no cycle. */
    char *overflow_to;
    char **uses; /* distinct names of resources */
    struct principals allow;
    struct handler_config handler;
};

struct resource_config {
    char *name;
    uint32_t limit;
};

/* 0 turns a percentage off, and NEVER a duration. */
struct alerts_config {
    char *deliver_to; /* a hosted executor, or NULL */
    bool rejections, failed_tasks, config_changed, config_refused;
    uint32_t queue_percent, thread_percent;
    int64_t wait_ns, long_run_ns;
    int64_t sustain_ns, resolve_after_ns, repeat_ns;
};

struct config {
    char *socket;
    char *database;     /* a path, or a URL without its password */
    char *database_url; /* PostgreSQL's, which is secret; NULL for SQLite */
    char *state_path;   /* the host's lock and other small files are named after this */
    int64_t lease_ns;
    gid_t socket_group; /* or (gid_t)-1 */
    struct principals admins;
    union tcp_address listen;
    uint64_t max_payload;
    uint32_t max_connections_per_user;
    int64_t shutdown_timeout_ns;
    struct alerts_config alerts;
    uint32_t cpus; /* N */
    struct resource_config *resources;
    size_t resource_count;
    struct executor_config *executors; /* in the file's order */
    size_t executor_count;
    /* Each type, built-in ones last, as the embedded executor that it would make. */
    struct executor_config *types;
    size_t type_count;
};

/* Returns the config, or NULL with a line in `errors` for each mistake. Any thread. */
struct config *config_load(const char *path, struct buffer *errors);
void config_free(struct config *config);
/* NULL if there is none. */
const struct executor_config *config_find_type(const struct config *config, const char *name);
bool is_valid_name(const char *text);

/* What --schema shows. */
json_t *config_schema(void);
/* What --print shows. Secrets are left out. */
json_t *config_to_json(const struct config *config);
/* Its parts: all but the executors, and an executor but for its settings. */
json_t *daemon_keys_to_json(const struct config *config);
json_t *executor_keys_to_json(const struct executor_config *executor);
/* An executor's resolved settings, as in config_to_json(). */
json_t *settings_to_json(const struct settings *settings);

const char *handler_kind_name(enum handler_kind kind);
/* Whether they differ in what is never printed. */
bool handler_secrets_differ(const struct handler_config *a, const struct handler_config *b);
bool handler_config_equal(const struct handler_config *a, const struct handler_config *b);
void handler_config_copy(struct handler_config *to, const struct handler_config *from);
void handler_config_free(struct handler_config *config);
