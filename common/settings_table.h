/* Every setting of an executor, declared once. */
#pragma once

#include "common/settings_value.h"
#include "common/spelling.h"

/* A group's members follow it. */
enum setting_id {
    SETTING_CORE,
    SETTING_MAX,
    SETTING_KEEP_ALIVE,
    SETTING_CORE_TIMEOUT,
    SETTING_PRESTART,
    SETTING_QUEUE,
    SETTING_QUEUE_BYTES,
    SETTING_ORDER,
    SETTING_GROW_AFTER,
    SETTING_REJECT,
    SETTING_BLOCK_TIMEOUT,
    SETTING_DURABLE,
    SETTING_BACKLOG,
    SETTING_BACKLOG_BYTES,
    SETTING_RETRY,
    SETTING_RETRY_ATTEMPTS,
    SETTING_RETRY_BACKOFF,
    SETTING_RETRY_MAX_BACKOFF,
    SETTING_BREAKER,
    SETTING_BREAKER_FAILURES,
    SETTING_BREAKER_PROBE,
    SETTING_TIMEOUT,
    SETTING_QUEUE_TIMEOUT,
    SETTING_KILL_AFTER,
    SETTING_RATE,
    SETTING_KEEP,
    SETTING_KEEP_BYTES,
    SETTING_COOLDOWN,
    SETTING_MAX_STEP,
    SETTING_AUTOSCALE,
    SETTING_AUTOSCALE_MIN,
    SETTING_AUTOSCALE_TARGET_WAIT,
    SETTING_IDS /* how many there are; also stands for none */
};

/* The fields are those of struct settings. */
extern const struct setting settings_table[SETTING_IDS];

/* `name` is relative to `group`, or with SETTING_IDS a full name such as retry.attempts. Both
 * functions then also see the members of groups. Returns SETTING_IDS if there is no such key. */
enum setting_id settings_find(enum setting_id group, const char *name);
void settings_suggest(enum setting_id group, struct suggestion *suggestion);

/* The group that a setting is a member of, or SETTING_IDS. */
enum setting_id settings_group_of(enum setting_id id);
/* The name without the group's. */
const char *settings_short_name(enum setting_id id);
