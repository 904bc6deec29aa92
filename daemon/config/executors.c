/* Turns definitions into executors, and checks the keys that depend on each other. An inherited
 * key that does not suit an executor is dropped; only one that it states itself is a mistake. */
#include "daemon/config/definition.h"
#include "daemon/config/principals.h"

#define HTTP_TIMEOUT (5 * MINUTE)
#define OVERHEAD_PER_NODE 32

/* An executor's place in the chains of overflow_to. */
struct link {
    struct executor_config *executor;
    const struct node *reference; /* or NULL */
    bool doubtful;
    struct link *target;
    const struct link *reached_from;
};

static void refuse_on_durable(struct loader *loader, const struct entry *entry)
{
    REPORT(loader, entry->key,
           "%s has no effect on a durable executor, whose tasks wait on disk; "
           "remove it, or add durable: false",
           entry->key->text);
}

static void refuse_on_embedded(struct loader *loader, const struct entry *entry)
{
    REPORT(loader, entry->key,
           "%s has no effect on an embedded executor; "
           "remove it, or add a handler: command, worker, plugin or http",
           entry->key->text);
}

static void check_own_keys(struct loader *loader, const struct definition *definition,
                           const struct settings *settings)
{
    bool embedded = definition->handler.kind == HANDLER_NONE;
    for (enum setting_id id = 0; id < SETTING_IDS; id++) {
        const struct setting *setting = &settings_table[id];
        const struct entry *entry = definition->own_settings[id];
        if (!entry || setting_is_word(setting, definition->layer.values[id]))
            continue;
        if (settings->durable && (setting->flags & SETTING_MEMORY_ONLY))
            refuse_on_durable(loader, entry);
        if (embedded && (setting->flags & SETTING_HOSTED_ONLY))
            refuse_on_embedded(loader, entry);
    }
    if (settings->durable && !is_unset(definition->own_keys[KEY_OVERFLOW_TO]))
        refuse_on_durable(loader, definition->own_keys[KEY_OVERFLOW_TO]);
    const struct entry *uses = definition->own_keys[KEY_USES];
    if (embedded && !is_unset(uses) && uses->value->bytes)
        refuse_on_embedded(loader, uses);
}

static void check_core_timeout(struct loader *loader, const struct definition *definition,
                               const struct settings *settings)
{
    const struct entry *entry = definition->own_settings[SETTING_CORE_TIMEOUT];
    if (entry && definition->layer.values[SETTING_CORE_TIMEOUT].number &&
        !settings->pool.keep_alive_ns)
        REPORT(loader, entry->key,
               "core_timeout with a zero keep_alive would end every thread at once; "
               "raise keep_alive, or remove core_timeout");
}

static char **read_uses(struct loader *loader, const struct entry *uses)
{
    struct name *distinct = NULL;
    struct entry *items = read_items(loader, is_unset(uses) ? NULL : uses);
    for (const struct entry *item = items; item->value; item++) {
        struct suggestion suggestion = {.typed = item->value->text};
        if (names_get(loader->resources, item->value->text)) {
            names_put(&distinct, item->value->text, item);
            continue;
        }
        suggest_names(loader, &suggestion, loader->resources);
        report_unknown(loader, item->value, "unknown resource", &suggestion,
                       "give it a limit under the top-level key resources");
    }
    char **names = NEW_ARRAY(char *, HASH_COUNT(distinct) + 1), **end = names;
    for (const struct name *name = distinct; name; name = name->hh.next)
        *end++ = must(strdup(name->text));
    names_free(distinct, NULL);
    free(items);
    return names;
}

static const struct node *read_overflow(struct loader *loader, const struct definition *definition,
                                        const struct executor_config *executor)
{
    const struct entry *entry = definition->keys[KEY_OVERFLOW_TO];
    if (is_unset(entry) || !read_text(loader, entry) || executor->settings.durable)
        return NULL;
    /* The executor that a type overflows to may be of that type. */
    bool inherited = !definition->own_keys[KEY_OVERFLOW_TO];
    return inherited && strcmp(entry->value->text, executor->name) == 0 ? NULL : entry->value;
}

static size_t weight_of(const struct entry *entry)
{
    return entry ? entry->value->bytes + entry->value->nodes * OVERHEAD_PER_NODE : 0;
}

static size_t inherited_weight(const struct definition *definition)
{
    size_t bytes = 0;
    for (enum key key = 0; key < KEYS; key++)
        bytes += weight_of(definition->keys[key]);
    for (definition = definition->parent; definition; definition = definition->parent)
        bytes += weight_of(definition->own_keys[KEY_ENV]);
    return bytes;
}

static void read_executor(struct loader *loader, const struct entry *entry, struct link *link)
{
    struct executor_config *executor = link->executor;
    struct definition definition;
    read_definition(loader, entry, &definition);
    bool hosted = definition.handler.kind != HANDLER_NONE;
    if (definition.handler.kind == HANDLER_HTTP && !definition.layer.stated[SETTING_TIMEOUT])
        settings_layer_put(&definition.layer, SETTING_TIMEOUT,
                           (struct setting_value){.number = HTTP_TIMEOUT});
    executor->name = must(strdup(entry->key->text));
    link->doubtful = definition.doubtful;
    if (!loader_spend(loader, entry->key, inherited_weight(&definition)))
        return;
    executor->type = definition.type_name ? must(strdup(definition.type_name)) : NULL;
    executor->layer = definition.layer;
    executor->settings = settings_layer_resolve(&definition.layer, loader->config->cpus, hosted);
    if (!definition.doubtful)
        check_own_keys(loader, &definition, &executor->settings);
    check_core_timeout(loader, &definition, &executor->settings);
    executor->uses = read_uses(loader, hosted ? definition.keys[KEY_USES] : NULL);
    executor->allow = read_principals(loader, definition.keys[KEY_ALLOW]);
    read_handler(loader, &definition, &executor->handler);
    link->reference = read_overflow(loader, &definition, executor);
}

static void connect_link(struct loader *loader, struct link *link, const struct name *links)
{
    const struct node *reference = link->reference;
    link->executor->overflow_to = must(strdup(reference->text));
    link->target = names_get(links, reference->text);
    if (!link->target) {
        struct suggestion suggestion = {.typed = reference->text};
        suggest_names(loader, &suggestion, links);
        report_unknown(loader, reference, "overflow_to names the unknown executor", &suggestion,
                       "define it under executors");
    } else if (link->executor->handler.kind != HANDLER_NONE && !link->target->doubtful &&
               link->target->executor->handler.kind == HANDLER_NONE) {
        REPORT(loader, reference,
               "overflow_to names %.60s, which has no handler to run the task; name a hosted one",
               reference->text);
    }
}

/* Each link is walked once, whichever chain reaches it first. */
static void check_for_cycle(struct loader *loader, struct link *start)
{
    struct link *link = start, *last = NULL;
    for (; link && !link->reached_from; last = link, link = link->target)
        link->reached_from = start;
    if (link && link->reached_from == start && last && last->reference)
        REPORT(loader, last->reference,
               "overflow_to makes a cycle that leads back to %.60s; remove one step of it",
               last->executor->name);
}

void read_executors(struct loader *loader, const struct entry *executors)
{
    struct config *config = loader->config;
    const struct node *mapping = read_mapping(loader, executors);
    size_t count = node_entry_count(mapping);
    struct link *links = NEW_ARRAY(struct link, count);
    struct name *by_name = NULL;
    config->executors = NEW_ARRAY(struct executor_config, count);
    for (const struct entry *entry = mapping->entries; entry; entry = entry->next) {
        struct link *link = &links[config->executor_count];
        link->executor = &config->executors[config->executor_count++];
        read_executor(loader, entry, link);
        names_put(&by_name, entry->key->text, link);
    }
    for (size_t i = 0; i < count; i++)
        if (links[i].reference)
            connect_link(loader, &links[i], by_name);
    for (size_t i = 0; i < count; i++)
        check_for_cycle(loader, &links[i]);
    names_free(by_name, NULL);
    free(links);
}
