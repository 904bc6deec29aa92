/* The state of one load, and the readers of plain values. A reader that meets a mistake reports
 * it and returns something harmless, so that the load goes on and finds the others. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/config/document.h"
#include "daemon/config/names.h"

struct loader {
    struct config *config;
    struct problems *problems;
    char *folder;                   /* where relative paths start */
    struct settings_layer defaults; /* from the top level, below every type */
    struct name *types;             /* struct type */
    struct name *resources;         /* struct resource_config */
    struct name *env_files;         /* struct env_file, by path */
    struct name *accounts;          /* id_t, by user or @group */
    size_t spent_bytes;
    size_t name_searches;
};

#define REPORT(loader, node, ...) problems_add((loader)->problems, (node)->at, __VA_ARGS__)

/* Types and env files multiply text as aliases do, so what is copied from them is counted.
 * False once there is too much. */
bool loader_spend(struct loader *loader, const struct node *node, size_t bytes);

/* Reports `<what> "<the node's text>"` with the suggestion, or else with the given fix. */
void report_unknown(struct loader *loader, const struct node *node, const char *what,
                    const struct suggestion *suggestion, const char *fix);
void suggest_words(struct suggestion *suggestion, const char *const *words);
void suggest_names(struct loader *loader, struct suggestion *suggestion, const struct name *names);
/* Keys match exactly. `words` ends in NULL. Returns the index, or -1. */
int find_key(const char *const *words, const struct node *key);

/* The readers take a NULL entry for a key that is absent. */

/* NULL unless the value is a scalar that is not empty. */
const char *read_text(struct loader *loader, const struct entry *entry);
/* An absolute path for the caller to free, or NULL. */
char *read_path(struct loader *loader, const struct entry *entry);
char *read_socket_path(struct loader *loader, const struct entry *entry);
/* Never NULL: a node without entries stands in for anything but a mapping. */
const struct node *read_mapping(struct loader *loader, const struct entry *entry);
/* The scalars of a list, or a lone scalar, as entries with the list's key. The caller frees the
 * array, which ends in a NULL value. */
struct entry *read_items(struct loader *loader, const struct entry *entry);
/* Whether the key is fit to name an executor, a type or a resource. */
bool check_name(struct loader *loader, const struct node *key);

bool read_setting(struct loader *loader, const struct setting *setting, const struct node *node,
                  struct setting_value *value);

/* Settings that are read straight into a struct. A table ends in a NULL name. */
void fields_set_defaults(const struct setting *table, void *owner);
/* False if the key is not in the table. */
bool fields_read(struct loader *loader, const struct setting *table, const struct entry *entry,
                 void *owner);
void fields_suggest(struct suggestion *suggestion, const struct setting *table);

extern const char *const top_names[]; /* the top-level keys that are not in daemon_fields */
extern const struct setting resource_setting;
extern const struct setting daemon_fields[]; /* of struct config */
extern const struct setting worker_fields[]; /* of struct handler_config */

/* After the executors. Its keys are those of the two tables. */
void read_alerts(struct loader *loader, const struct entry *section);
extern const char *const alert_names[];
extern const struct setting alert_fields[]; /* of struct alerts_config */
