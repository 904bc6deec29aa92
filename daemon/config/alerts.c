/* The top-level key `alerts`. */
#include "common/units.h"
#include "daemon/config/loader.h"

#define FIELD(member) SETTING_FIELD(struct alerts_config, member)
#define DURATION_OR_NONE                                                                           \
    .kind = VALUE_DURATION, .least = MILLISECOND, .most = LONGEST_DURATION, .word = "none",        \
    .word_number = NEVER

const struct setting alert_fields[] = {
    {"rejections", VALUE_BOOLEAN, FIELD(rejections), .initial = "true",
     .help = "Alert when tasks are rejected or discarded"},
    {"failed_tasks", VALUE_BOOLEAN, FIELD(failed_tasks), .initial = "true",
     .help = "Alert when tasks fail for good"},
    {"long_run", DURATION_OR_NONE, FIELD(long_run_ns), .initial = "10m",
     .help = "Alert while a task has been running for this long"},
    {"wait", DURATION_OR_NONE, FIELD(wait_ns), .initial = "none",
     .help = "Alert while a task has been waiting for this long"},
    {"config_refused", VALUE_BOOLEAN, FIELD(config_refused), .initial = "true",
     .help = "Alert while the file on disk is not in force"},
    {"config_changed", VALUE_BOOLEAN, FIELD(config_changed), .initial = "false",
     .help = "Alert when the file, a tune or a rollback changes settings"},
    {"sustain", VALUE_DURATION, FIELD(sustain_ns), .most = LONGEST_DURATION, .initial = "10s",
     .help = "How long queue_use, thread_use and wait must last"},
    {"resolve_after", VALUE_DURATION, FIELD(resolve_after_ns), .most = LONGEST_DURATION,
     .initial = "30s", .help = "How long trouble must be over before it is resolved"},
    {"repeat", DURATION_OR_NONE, FIELD(repeat_ns), .initial = "1h",
     .help = "How often an alert that goes on is sent again"},
    {0},
};

enum alert_key {
    ALERT_DELIVER_TO,
    ALERT_QUEUE_USE,
    ALERT_THREAD_USE,
    ALERT_KEYS
};

const char *const alert_names[ALERT_KEYS + 1] = {"deliver_to", "queue_use", "thread_use"};

static bool is_off(const struct entry *entry)
{
    return !entry || node_is_null(entry->value) || setting_text_is_none(entry->value->text);
}

static uint32_t read_percent(struct loader *loader, const struct entry *entry)
{
    const char *text = is_off(entry) ? NULL : read_text(loader, entry);
    struct fraction number;
    if (!text)
        return 0;
    if (units_read_fraction(&text, &number) && strcmp(text, "%") == 0 && number.over == 1 &&
        number.times >= 1 && number.times <= 100)
        return number.times;
    REPORT(loader, entry->value,
           "%s cannot be \"%.60s\"; write a whole percentage from 1%% to 100%%, or none",
           entry->key->text, entry->value->text);
    return 0;
}

static char *read_recipient(struct loader *loader, const struct entry *entry)
{
    const char *name = is_off(entry) ? NULL : read_text(loader, entry);
    if (!name)
        return NULL;
    const struct config *config = loader->config;
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < config->executor_count; i++) {
        suggestion_offer(&suggestion, config->executors[i].name);
        if (strcmp(config->executors[i].name, name) != 0)
            continue;
        if (config->executors[i].handler.kind == HANDLER_NONE)
            REPORT(
                loader, entry->value,
                "deliver_to names %.60s, which has no handler to take an alert; name a hosted one",
                name);
        return must(strdup(name));
    }
    report_unknown(loader, entry->value, "deliver_to names the unknown executor", &suggestion,
                   "define it under executors");
    return NULL;
}

static void report_unknown_key(struct loader *loader, const struct node *key)
{
    struct suggestion suggestion = {.typed = key->text};
    suggest_words(&suggestion, alert_names);
    fields_suggest(&suggestion, alert_fields);
    report_unknown(loader, key, "unknown key", &suggestion,
                   "executord --print lists those that alerts takes");
}

void read_alerts(struct loader *loader, const struct entry *section)
{
    struct alerts_config *alerts = &loader->config->alerts;
    const struct entry *keys[ALERT_KEYS] = {0};
    fields_set_defaults(alert_fields, alerts);
    for (const struct entry *each = read_mapping(loader, section)->entries; each;
         each = each->next) {
        int key = find_key(alert_names, each->key);
        if (key >= 0)
            keys[key] = each;
        else if (!fields_read(loader, alert_fields, each, alerts))
            report_unknown_key(loader, each->key);
    }
    alerts->deliver_to = read_recipient(loader, keys[ALERT_DELIVER_TO]);
    alerts->queue_percent = read_percent(loader, keys[ALERT_QUEUE_USE]);
    alerts->thread_percent = read_percent(loader, keys[ALERT_THREAD_USE]);
}
