/* Top-level keys, types, and the rules between an executor's keys. */
#include "tests/unit/config/loading.h"

static void the_example_is_valid(UNUSED void **state)
{
    struct buffer errors = {0};
    struct config *config = config_load("conf/executord.yaml", &errors);
    assert_written(&errors, "");
    assert_int_equal(config->executor_count, 3);
    config_free(config);
}

static void defaults_are_printed(UNUSED void **state)
{
    const char *json = printed(load(ONE("core: 3, command: [a]")));
    assert_contains(json, "\"socket_group\":null,\"admins\":null,\"max_payload\":16777216,"
                          "\"max_connections_per_user\":1024,\"shutdown_timeout\":\"30s\"");
    assert_contains(json, "\"executors\":{\"x\":{\"type\":null,\"handler\":\"command\"");
    assert_contains(
        json,
        "\"core\":3,\"max\":3,\"keep_alive\":\"60s\",\"core_timeout\":false,\"prestart\":false,"
        "\"queue\":1000,\"queue_bytes\":67108864,\"order\":\"fifo\",\"grow_after\":\"queue_full\","
        "\"reject\":\"abort\",\"block_timeout\":\"10s\",\"durable\":true,\"backlog\":10000000,"
        "\"backlog_bytes\":10737418240,"
        "\"retry\":{\"attempts\":20,\"backoff\":\"1s\",\"max_backoff\":\"1h\"},\"breaker\":null,"
        "\"timeout\":null,\"queue_timeout\":null,\"kill_after\":\"5s\",\"rate\":null,"
        "\"keep\":\"24h\",\"keep_bytes\":1073741824,\"cooldown\":\"30s\",\"max_step\":null,"
        "\"autoscale\":null}");
    assert_contains(json, "\"overflow_to\":null,\"uses\":[],\"allow\":null");
}

static void top_level_keys(UNUSED void **state)
{
    const struct config *config =
        load("max_payload: 1KiB\nmax_connections_per_user: 5\nshutdown_timeout: 2m\n"
             "kill_after: 1s\nsocket_group: root\nadmins: [root, 1234, '@77']\n"
             "resources: {db: 20}\nexecutors: {a: {type: io}, b: {kill_after: 2s, allow: []}}\n");
    assert_int_equal(config->max_payload, KIB);
    assert_int_equal(config->max_connections_per_user, 5);
    assert_int_equal(config->shutdown_timeout_ns, 2 * MINUTE);
    assert_int_equal(config->executors[0].settings.kill_after_ns, SECOND);
    assert_int_equal(config->executors[1].settings.kill_after_ns, 2 * SECOND);
    assert_false(config->executors[0].allow.stated);
    assert_true(config->executors[1].allow.stated);
    assert_contains(printed(config), "\"socket_group\":0,\"admins\":[0,1234,\"@77\"]");
    assert_contains(printed(config), "\"resources\":{\"db\":20}");

    assert_refused("core: 1", "indent it under an executor");
    assert_refused("admins: [no-such-user]", ":1:10: there is no user");
    assert_refused("socket_group: no-such-group", "there is no group");
    assert_refused("resources: {db: 0}", "limit cannot be \"0\"");
    assert_refused("executors: [a]", "executors must be a mapping");
    assert_refused("executors: {a b: {}}", "\"a b\" cannot be a name");
    assert_refused(ONE("allow: "), "allow has no value");
}

static void paths_start_at_the_folder_as_given(void **state)
{
    make_folder("real");
    write_file("real/c.yaml", "socket: ./s\ndatabase: /var/d\n" ONE("plugin: p.so"));
    assert_int_equal(symlink("real/c.yaml", "link.yaml"), 0);
    struct buffer errors = {0};
    struct config *config = config_load("./link.yaml", &errors);
    assert_written(&errors, "");
    size_t folder = strlen(*state);
    assert_string_equal(config->executors->handler.dir, *state);
    assert_string_equal(config->executors->handler.plugin + folder, "/p.so");
    assert_string_equal(config->socket + folder, "/s");
    assert_string_equal(config->database, "/var/d");
    config_free(config);

    char text[200];
    snprintf(text, sizeof text, "socket: /%0107d", 0);
    assert_refused(text, "can have 107 bytes");
    assert_refused("database: ~/d", "~ is not expanded");
    assert_refused("database: ${DATABASE_URL}", "variables are not expanded");
    assert_refused("socket: $XDG_RUNTIME_DIR/s", "variables are not expanded");
    assert_refused("database: postgresql//db/jobs", "begin a URL with");
    assert_refused("database: Postgres:/db/jobs", "begin a URL with");
    assert_refused("database: user:secret@db/jobs", "begin a URL with");
    assert_refused("database: host=db dbname=jobs", "begin a URL with");
}

static void types_are_layers(UNUSED void **state)
{
    const struct config *config =
        load("types:\n"
             "  child: {type: parent, retry: {backoff: 2s}, env: {B: child}}\n"
             "  parent: {type: io, retry: {attempts: 3}, command: [a], env: {A: 1, B: 2}}\n"
             "  cpu: {queue: 5}\n"
             "executors:\n"
             "  a: {type: child, max: 1, env: {C: 3}}\n"
             "  b: {type: child, worker: [b], core: 100N}\n"
             "  c: {type: cpu}\n");
    const struct executor_config *a = config->executors, *b = a + 1, *c = a + 2;
    assert_string_equal(a->type, "child");
    assert_int_equal(a->settings.pool.core, 1);
    assert_int_equal(a->settings.pool.grow_after_ns, 100 * MILLISECOND);
    assert_int_equal(a->settings.retry.attempts, 3);
    assert_int_equal(a->settings.retry.backoff_ns, 2 * SECOND);
    assert_list(a->handler.env, "A=1|B=child|C=3|");
    assert_int_equal(b->handler.kind, HANDLER_WORKER);
    assert_int_equal(b->settings.pool.max, 100 * config->cpus);
    assert_int_equal(settings_layer_resolve(&b->layer, 7, true).pool.max, 700);
    assert_int_equal(c->handler.kind, HANDLER_NONE);
    assert_int_equal(c->settings.pool.queue, 5);
    assert_int_equal(c->settings.pool.reject, POOL_CALLER_RUNS);
}

static void references_must_lead_somewhere(UNUSED void **state)
{
    assert_refused("types: {pay: {}}\n" ONE("type: pya"), "did you mean pay?");
    assert_refused("types: {a: {type: b}, b: {type: a}}", "type a inherits from itself");
    assert_refused("resources: {orders: 1}\n" ONE("command: a, uses: order"), "mean orders?");
    assert_refused(ONE("overflow_to: y"), "unknown executor \"y\"");
    assert_refused(ONE("overflow_to: x"), "cycle");
    assert_refused("executors: {a: {overflow_to: b}, b: {overflow_to: c}, c: {overflow_to: b}}",
                   "cycle");
    assert_refused("executors: {a: {type: burst, command: a, overflow_to: b}, b: {}}",
                   "b, which has no handler");
    assert_list(load_executor("resources: {a: 1, b: 1}\n" ONE("command: a, uses: [b, a, b]"))->uses,
                "b|a|");

    struct buffer text = {0};
    buffer_append_string(&text, "types:\n");
    for (int i = 200; i > 0; i--)
        buffer_printf(&text, "  t%d: {type: t%d}\n", i, i - 1);
    buffer_append_string(&text, "  t0: {}\n");
    assert_contains(errors_of(buffer_string(&text)), "shorten the chain");
    buffer_free(&text);
}

static void stated_keys_must_suit_the_executor(UNUSED void **state)
{
    assert_refused(ONE("reject: abort, command: a"), ":1:17: reject has no effect on a durable");
    assert_refused(ONE("queue_timeout: 1s, command: a"), "add durable: false");
    assert_refused(ONE("overflow_to: x, command: a"), "add durable: false");
    assert_refused(ONE("core_timeout: true, keep_alive: 0s"), "raise keep_alive");
    assert_refused(ONE("core: 3, max: 2"), "core (3) is above max (2)");
    assert_refused(ONE("command: a, worker: b"), "both handlers");
    assert_refused(ONE("retry: {attempts: 1}, retry.attempts: 2"), "also given");
    assert_refused(ONE("rate: 1/s"), "embedded");
    assert_refused(ONE("uses: [db]"), "embedded");
    assert_refused(ONE("durable: true"), "embedded");
    assert_refused(ONE("backlog: 1"), "embedded");
    assert_refused(ONE("keep: 1h"), "embedded");
    load(ONE("command: a, queue_timeout: none, overflow_to: none, max_tasks: 3, ca_file: a"));
    load(ONE("retry: {attempts: 2}, timeout: 1s, reject: block, rate: none, uses: []"));
}

static void one_mistake_causes_no_others(UNUSED void **state)
{
    assert_refused(ONE("comand: [a], rate: 1/s"), "did you mean command?");
    assert_refused(ONE("command: [a], retries: 3"), "did you mean retry?");
    assert_refused(ONE("command: [a], threads: 3"), "did you mean core or max?");
    assert_refused(ONE("command: [a], workers: 3"), "did you mean core or max?");
    assert_refused(ONE("command: [a], concurrency: 3"), "did you mean core or max?");
    assert_refused(ONE("command: [a], durable: flase, reject: abort"), "true or false");
    assert_refused(ONE("command: [a], type: brust, reject: abort"), "did you mean burst?");
}

static void inherited_keys_yield(UNUSED void **state)
{
    const struct config *config =
        load("resources: {db: 1}\n"
             "types: {t: {reject: block, queue_timeout: 1s, overflow_to: spare, rate: 1/s,\n"
             "            uses: [db], durable: true, core_timeout: true}}\n"
             "executors:\n"
             "  stored: {type: t, command: a, keep_alive: 0s}\n"
             "  embedded: {type: t}\n"
             "  spare: {type: t, command: a, durable: false}\n");
    const struct executor_config *stored = config->executors, *embedded = stored + 1;
    assert_null(stored->overflow_to);
    assert_int_equal(stored->settings.queue_timeout_ns, NEVER);
    assert_false(stored->settings.pool.core_timeout);
    assert_false(embedded->settings.durable);
    assert_int_equal(embedded->settings.rate.starts, 0);
    assert_list(embedded->uses, "");
    assert_null(config->executors[2].overflow_to);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_example_is_valid), /* first, while in the project's folder */
        scratch_test(defaults_are_printed),
        scratch_test(top_level_keys),
        scratch_test(paths_start_at_the_folder_as_given),
        scratch_test(types_are_layers),
        scratch_test(references_must_lead_somewhere),
        scratch_test(stated_keys_must_suit_the_executor),
        scratch_test(one_mistake_causes_no_others),
        scratch_test(inherited_keys_yield),
    };
    return run_config_tests(tests);
}
