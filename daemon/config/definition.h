/* Types and executors are written alike. A definition is one of them, on top of its types. */
#pragma once

#include "daemon/config/loader.h"

/* The keys that are not in a table of settings. The handlers are in handler_kind's order. */
enum key {
    KEY_TYPE,
    KEY_COMMAND = HANDLER_COMMAND,
    KEY_WORKER = HANDLER_WORKER,
    KEY_PLUGIN = HANDLER_PLUGIN,
    KEY_HTTP = HANDLER_HTTP,
    KEY_DIR,
    KEY_ENV,
    KEY_ENV_FILE,
    KEY_HEADERS,
    KEY_UNIX_SOCKET,
    KEY_CA_FILE,
    KEY_OVERFLOW_TO,
    KEY_USES,
    KEY_ALLOW,
    KEYS
};

extern const char *const key_names[KEYS + 1];

struct definition {
    const struct definition *parent; /* a type under types:, or NULL */
    const char *type_name;           /* or NULL */
    struct settings_layer layer;
    struct handler_config handler; /* only its kind and worker_fields */
    const struct entry *keys[KEYS];
    /* What it states itself; NULL for the rest. */
    const struct entry *own_keys[KEYS];
    const struct entry *own_settings[SETTING_IDS];
    bool doubtful; /* a mistake hides whether it is hosted or durable */
};

/* Fills loader->types, whose values the caller frees. */
void read_types(struct loader *loader, const struct entry *types);
void read_definition(struct loader *loader, const struct entry *entry,
                     struct definition *definition);
bool is_definition_key(const struct node *key);
/* Whether the key is absent, or set to none to drop what was inherited. */
bool is_unset(const struct entry *entry);

/* Fills in loader->config->executors. */
void read_executors(struct loader *loader, const struct entry *executors);
void read_handler(struct loader *loader, const struct definition *definition,
                  struct handler_config *handler);
/* The handler's variables by name. The values are borrowed from the loader and the document. */
struct name *read_environment(struct loader *loader, const struct definition *definition);
char **read_headers(struct loader *loader, const struct entry *headers,
                    const struct name *environment);
