#include <fcntl.h>
#include <poll.h>

#include "daemon/config/file.h"
#include "daemon/config/path_watch.h"
#include "daemon/config/stillness.h"
#include "daemon/config/watcher.h"
#include "tests/unit/config/loading.h"

static void replace_file(const char *path, const char *text)
{
    write_file("new", text);
    assert_int_equal(rename("new", path), 0);
}

static void point_link(const char *link, const char *target)
{
    assert_int_equal(symlink(target, "new-link"), 0);
    assert_int_equal(rename("new-link", link), 0);
}

/* Whether the thread would wake; then does as the thread does. */
static bool wakes(struct path_watch *watch)
{
    struct pollfd events = {.fd = watch->fd, .events = POLLIN};
    bool ready = poll(&events, 1, 0) > 0;
    char *path = path_absolute(CONFIG_FILE);
    do
        path_watch_update(watch, path);
    while (poll(&events, 1, 0) > 0);
    free(path);
    return ready;
}

static struct path_watch watch_config(void)
{
    struct path_watch watch;
    path_watch_open(&watch);
    assert_true(watch.fd >= 0);
    wakes(&watch);
    return watch;
}

static void every_kind_of_save_is_an_event(UNUSED void **state)
{
    write_file(CONFIG_FILE, "a");
    struct path_watch watch = watch_config();
    replace_file(CONFIG_FILE, "b");
    assert_true(wakes(&watch));
    write_file(CONFIG_FILE, "c");
    assert_true(wakes(&watch));
    assert_int_equal(unlink(CONFIG_FILE), 0);
    assert_true(wakes(&watch));
    write_file(CONFIG_FILE, "d");
    assert_true(wakes(&watch));
    path_watch_close(&watch);
}

static void symlinks_are_followed_as_they_move(UNUSED void **state)
{
    make_folder("map");
    make_folder("map/v1");
    make_folder("map/v2");
    write_file("map/v1/c", "a");
    point_link("map/..data", "v1");
    point_link(CONFIG_FILE, "map/..data/c");
    struct path_watch watch = watch_config();
    assert_int_equal(symlink("v2", "map/..data_tmp"), 0);
    assert_int_equal(rename("map/..data_tmp", "map/..data"), 0);
    assert_true(wakes(&watch));
    write_file("map/v1/c", "old");
    assert_false(wakes(&watch));
    write_file("map/v2/c", "b");
    assert_true(wakes(&watch));
    point_link(CONFIG_FILE, CONFIG_FILE);
    assert_true(wakes(&watch));
    path_watch_close(&watch);
}

static void a_busy_neighbour_is_no_event(UNUSED void **state)
{
    write_file(CONFIG_FILE, "a");
    write_file("executord.db-wal", "");
    struct path_watch watch = watch_config();
    write_file("executord.db-wal", "pages");
    struct buffer content = {0};
    assert_int_equal(file_read(CONFIG_FILE, &content), 0);
    buffer_free(&content);
    assert_false(wakes(&watch));
    path_watch_close(&watch);
}

static void an_open_writer_is_known(UNUSED void **state)
{
    write_file(CONFIG_FILE, "a");
    struct path_watch watch = watch_config();
    int fd = open(CONFIG_FILE, O_WRONLY | O_TRUNC | O_CLOEXEC);
    wakes(&watch);
    assert_true(watch.being_written);
    close(fd);
    wakes(&watch);
    assert_false(watch.being_written);
    path_watch_close(&watch);
}

static void reading_waits_for_stillness(UNUSED void **state)
{
    struct stillness still = {2 * SECOND, .changed_ns = NEVER, .requested_ns = NEVER};
    assert_int_equal(stillness_due(&still, false), 2 * SECOND);
    still.changed_ns = HOUR;
    assert_int_equal(stillness_due(&still, false), HOUR + STILL_TIME);
    assert_int_equal(stillness_due(&still, true), HOUR + OPEN_WRITER_TIME);
    still.requested_ns = HOUR + 1;
    assert_int_equal(stillness_due(&still, false), HOUR + 1);
    still.changed_ns += SECOND;
    assert_int_equal(stillness_due(&still, true), HOUR + 1 + OPEN_WRITER_TIME);
}

struct daemon {
    struct loop *loop;
    struct config_watcher *watcher;
    uint32_t max; /* of the last load; 0 if it was refused */
    uint64_t request;
    struct buffer errors;
};

static void loaded(void *context, struct config *config, const char *errors, uint64_t request)
{
    struct daemon *daemon = context;
    daemon->max = config ? config->executors->settings.pool.max : 0;
    daemon->request = request;
    buffer_free(&daemon->errors);
    buffer_append_string(&daemon->errors, config ? "" : errors);
    config_free(config);
}

static void start(struct daemon *daemon, const char *text)
{
    struct config *config = NULL;
    write_file(CONFIG_FILE, text);
    *daemon = (struct daemon){.loop = loop_new()};
    daemon->watcher =
        config_watcher_start(daemon->loop, CONFIG_FILE, loaded, daemon, &config, &daemon->errors);
    if (config)
        loaded(daemon, config, NULL, 0);
}

static void stop(struct daemon *daemon)
{
    config_watcher_free(daemon->watcher);
    loop_free(daemon->loop);
    buffer_free(&daemon->errors);
}

static void await_max(struct daemon *daemon, uint32_t max)
{
    while (daemon->max != max)
        loop_turn(daemon->loop);
}

static void saves_are_loaded(UNUSED void **state)
{
    struct daemon daemon;
    start(&daemon, ONE("max: 1"));
    assert_int_equal(daemon.max, 1);
    write_file(CONFIG_FILE, ONE("max: 2"));
    await_max(&daemon, 2);
    replace_file(CONFIG_FILE, ONE("mxa: 3"));
    await_max(&daemon, 0);
    assert_contains(buffer_string(&daemon.errors), "c.yaml:1:17: unknown key");
    replace_file(CONFIG_FILE, ONE("max: 2"));
    await_max(&daemon, 2);
    assert_int_equal(unlink(CONFIG_FILE), 0);
    await_max(&daemon, 0);
    write_file("target", ONE("max: 4"));
    point_link(CONFIG_FILE, "target");
    await_max(&daemon, 4);
    stop(&daemon);
}

static void a_refused_file_is_tried_again_when_saved(UNUSED void **state)
{
    struct daemon daemon;
    const char *text = ONE("max: 2, command: a, env_file: e");
    start(&daemon, ONE("max: 1"));
    replace_file(CONFIG_FILE, text);
    await_max(&daemon, 0);
    write_file("e", "A=1");
    replace_file(CONFIG_FILE, text);
    await_max(&daemon, 2);
    stop(&daemon);
}

static void a_request_sees_what_was_saved_before_it(UNUSED void **state)
{
    struct daemon daemon;
    start(&daemon, ONE("max: 1"));
    for (uint32_t round = 0; round < 40; round++) {
        if (round % 2)
            write_file(CONFIG_FILE, round % 4 == 1 ? ONE("max: 2") : ONE("max: 1"));
        config_watcher_request(daemon.watcher);
        uint64_t request = config_watcher_request(daemon.watcher);
        while (daemon.request < request)
            loop_turn(daemon.loop);
        assert_int_equal(daemon.max, 1 + (round + 1) / 2 % 2);
    }
    config_watcher_request(daemon.watcher);
    stop(&daemon);
}

static void a_bad_file_starts_nothing(UNUSED void **state)
{
    struct daemon daemon;
    start(&daemon, "");
    assert_null(daemon.watcher);
    assert_contains(buffer_string(&daemon.errors), "empty");
    stop(&daemon);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_kind_of_save_is_an_event),
        scratch_test(symlinks_are_followed_as_they_move),
        scratch_test(a_busy_neighbour_is_no_event),
        scratch_test(an_open_writer_is_known),
        cmocka_unit_test(reading_waits_for_stillness),
        scratch_test(saves_are_loaded),
        scratch_test(a_refused_file_is_tried_again_when_saved),
        scratch_test(a_request_sees_what_was_saved_before_it),
        scratch_test(a_bad_file_starts_nothing),
    };
    alarm(120); /* a load that never comes would hang */
    return run_config_tests(tests);
}
