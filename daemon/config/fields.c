/* The numbers that are not pool settings: the daemon's own, and a worker's. */
#include "daemon/config/loader.h"

#define WORKER(member) SETTING_FIELD(struct handler_config, member)

const struct setting daemon_fields[] = {
    {"max_payload", VALUE_SIZE, SETTING_FIELD(struct config, max_payload), .least = 1,
     .most = 512 * MIB, .initial = "16MiB", .help = "The largest payload or result"},
    {"max_connections_per_user", VALUE_COUNT,
     SETTING_FIELD(struct config, max_connections_per_user), .least = 1, .most = LARGEST_COUNT,
     .initial = "1024", .help = "Most connections that one user holds open"},
    {"shutdown_timeout", VALUE_DURATION, SETTING_FIELD(struct config, shutdown_timeout_ns),
     .most = LONGEST_DURATION, .initial = "30s", .help = "How long a stop waits for tasks"},
    {"lease", VALUE_DURATION, SETTING_FIELD(struct config, lease_ns), .least = SECOND, .most = HOUR,
     .initial = "15s", .help = "With PostgreSQL, how long a silent host keeps its tasks"},
    {0},
};

const struct setting worker_fields[] = {
    {"start_timeout", VALUE_DURATION, WORKER(start_timeout_ns), .least = MILLISECOND,
     .most = LONGEST_DURATION, .initial = "30s", .help = "The longest wait for READY"},
    {"max_tasks", VALUE_COUNT, WORKER(max_tasks), .least = 1, .most = LARGEST_COUNT, .word = "none",
     .initial = "none", .help = "Tasks after which a worker is replaced"},
    {"max_memory", VALUE_SIZE, WORKER(max_memory), .least = MIB, .most = LARGEST_SIZE,
     .word = "none", .initial = "none", .help = "Memory above which a worker is replaced"},
    {0},
};

void fields_set_defaults(const struct setting *table, void *owner)
{
    for (; table->name; table++)
        setting_store(table, setting_default(table), 1, owner);
}

bool fields_read(struct loader *loader, const struct setting *table, const struct entry *entry,
                 void *owner)
{
    while (table->name && strcmp(table->name, entry->key->text) != 0)
        table++;
    struct setting_value value;
    if (table->name && read_setting(loader, table, entry->value, &value))
        setting_store(table, value, loader->config->cpus, owner);
    return table->name;
}

void fields_suggest(struct suggestion *suggestion, const struct setting *table)
{
    for (; table->name; table++)
        suggestion_offer(suggestion, table->name);
}
