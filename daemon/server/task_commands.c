/* The requests about tasks. */
#include "daemon/server/commands.h"

#define LONGEST_KEY KIB
#define SUBMIT_OPTIONS                                                                             \
    "name payload [DURABLE] [PRIORITY n] [DELAY ms] [DEADLINE ms] [UNIQUE key] [KEY key]"

static struct slice take_key(struct arguments *arguments, const char *what)
{
    struct slice key = take_word(arguments, what);
    if (key.size == 0)
        arguments_refuse(arguments, "ERR", "%s is empty", what);
    if (key.size > LONGEST_KEY)
        arguments_refuse(arguments, "TOOBIG", "%s has %zu bytes, and the limit is %zu", what,
                         key.size, LONGEST_KEY);
    return key;
}

static bool take_submit_option(struct arguments *arguments, struct submission *submission)
{
    if (take_option(arguments, "DURABLE")) {
        submission->durable = true;
    } else if (take_option(arguments, "PRIORITY")) {
        submission->has_priority = true;
        submission->priority = (int32_t)take_number(arguments, "PRIORITY", INT32_MIN, INT32_MAX);
    } else if (take_option(arguments, "DELAY")) {
        submission->delay_ms = take_duration_ms(arguments, "DELAY");
    } else if (take_option(arguments, "DEADLINE")) {
        submission->deadline_ms = take_duration_ms(arguments, "DEADLINE");
    } else if (take_option(arguments, "UNIQUE")) {
        submission->unique = take_key(arguments, "the UNIQUE key");
    } else if (take_option(arguments, "KEY")) {
        submission->key = take_key(arguments, "the KEY");
    } else if (take_option(arguments, "PARENT")) {
        submission->parent = take_id(arguments);
    } else if (take_option(arguments, "AWAITED")) {
        submission->awaited = true;
    } else {
        return false;
    }
    return true;
}

static void submit_or_call(const struct services *services, struct arguments *arguments, bool call)
{
    struct submission submission = {.call = call, .deadline_ms = NEVER};
    submission.executor = take_executor(arguments);
    submission.payload = take_word(arguments, "the payload");
    uint64_t max_payload = registry_config(services->registry)->max_payload;
    if (submission.payload.size > max_payload)
        arguments_refuse(arguments, "TOOBIG", "the payload has %zu bytes, and max_payload is %ju",
                         submission.payload.size, (uintmax_t)max_payload);
    while (arguments_remain(arguments) && take_submit_option(arguments, &submission))
        continue;
    if (arguments_end(arguments))
        registry_submit(services->registry, arguments->request, &submission);
}

static void submit(const struct services *services, struct arguments *arguments)
{
    submit_or_call(services, arguments, false);
}

static void call(const struct services *services, struct arguments *arguments)
{
    submit_or_call(services, arguments, true);
}

static void wait_on(const struct services *services, struct arguments *arguments,
                    struct wait_terms terms)
{
    terms.until_ns = take_timeout(arguments);
    terms.parent = take_keyword(arguments, "PARENT") ? take_id(arguments) : 0;
    if (arguments_end(arguments))
        registry_wait(services->registry, arguments->request, terms);
}

static void result(const struct services *services, struct arguments *arguments)
{
    wait_on(services, arguments, (struct wait_terms){.id = take_id(arguments)});
}

static void await(const struct services *services, struct arguments *arguments)
{
    struct wait_terms terms = {.id = take_id(arguments), .for_attempt = true};
    terms.attempts = (uint32_t)take_number(arguments, "the count of attempts", 0, UINT32_MAX);
    wait_on(services, arguments, terms);
}

static void with_id(const struct services *services, struct arguments *arguments,
                    void (*serve)(struct registry *, struct request *, uint64_t))
{
    uint64_t id = take_id(arguments);
    if (arguments_end(arguments))
        serve(services->registry, arguments->request, id);
}

static void task(const struct services *services, struct arguments *arguments)
{
    with_id(services, arguments, registry_show);
}

static void payload(const struct services *services, struct arguments *arguments)
{
    with_id(services, arguments, registry_payload);
}

static void cancel(const struct services *services, struct arguments *arguments)
{
    with_id(services, arguments, registry_cancel);
}

static enum task_state take_state(struct arguments *arguments)
{
    struct slice word = take_word(arguments, "the state");
    for (enum task_state state = 0; state < TASK_STATES; state++)
        if (word_is(word, task_state_name(state)))
            return state;
    arguments_refuse(arguments, "ERR",
                     "'%.*s' is no state; use delayed, queued, running, succeeded, failed, "
                     "discarded, expired or cancelled",
                     QUOTED(word));
    return ANY_STATE;
}

static bool take_filter(struct arguments *arguments, struct task_filter *filter)
{
    if (take_option(arguments, "EXECUTOR"))
        filter->executor = take_executor(arguments);
    else if (take_option(arguments, "STATE"))
        filter->state = take_state(arguments);
    else
        return false;
    return true;
}

static void tasks(const struct services *services, struct arguments *arguments)
{
    struct task_filter filter = {.state = ANY_STATE};
    struct slice cursor = {0};
    uint32_t limit = 100;
    for (;;) {
        if (take_option(arguments, "LIMIT"))
            limit = (uint32_t)take_number(arguments, "LIMIT", 1, 1000);
        else if (take_option(arguments, "AFTER"))
            cursor = take_word(arguments, "the cursor");
        else if (!take_filter(arguments, &filter))
            break;
    }
    if (arguments_end(arguments))
        registry_list(services->registry, arguments->request, filter, limit, cursor);
}

static void retry(const struct services *services, struct arguments *arguments)
{
    bool all = take_keyword(arguments, "ALL");
    uint64_t id = all ? 0 : take_id(arguments);
    bool now = take_keyword(arguments, "NOW");
    struct slice executor = {0};
    if (all && take_keyword(arguments, "EXECUTOR"))
        executor = take_executor(arguments);
    now |= take_keyword(arguments, "NOW");
    if (!arguments_end(arguments))
        return;
    if (all)
        registry_retry_all(services->registry, arguments->request, executor, now);
    else
        registry_retry(services->registry, arguments->request, id, now);
}

static void purge_all(const struct services *services, struct arguments *arguments)
{
    struct task_filter filter = {.state = ANY_STATE};
    while (take_filter(arguments, &filter))
        continue;
    if (filter.state == ANY_STATE)
        arguments_refuse(arguments, "ERR", "STATE is missing; use %s", arguments->usage);
    if (arguments_end(arguments))
        registry_purge_all(services->registry, arguments->request, filter);
}

static void purge(const struct services *services, struct arguments *arguments)
{
    if (take_keyword(arguments, "ALL")) {
        purge_all(services, arguments);
        return;
    }
    uint64_t id = take_id(arguments);
    if (arguments_end(arguments))
        registry_purge(services->registry, arguments->request, id, ANY_STATE);
}

const struct command task_commands[] = {
    {"SUBMIT", "SUBMIT " SUBMIT_OPTIONS, submit, .overlap = OVERLAP_TASKS},
    {"CALL", "CALL " SUBMIT_OPTIONS, call, .overlap = OVERLAP_TASKS},
    {"RESULT", "RESULT id [timeout-ms]", result, .overlap = OVERLAP_TASKS},
    {"AWAIT", "AWAIT id attempts [timeout-ms]", await, .overlap = OVERLAP_TASKS,
     .reply_room = 16 * KIB},
    {"TASK", "TASK id", task, .overlap = OVERLAP_TASKS},
    {"PAYLOAD", "PAYLOAD id", payload, .overlap = OVERLAP_TASKS},
    {"CANCEL", "CANCEL id", cancel, .overlap = OVERLAP_CANCELS},
    {"TASKS", "TASKS [EXECUTOR name] [STATE state] [LIMIT n] [AFTER cursor]", .run = tasks},
    {"RETRY", "RETRY id [NOW], or RETRY ALL [EXECUTOR name] [NOW]", retry, .for_admins = true},
    {"PURGE", "PURGE id, or PURGE ALL STATE state [EXECUTOR name]", purge, .for_admins = true},
    {0},
};
