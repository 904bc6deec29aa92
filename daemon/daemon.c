#include "daemon/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/version.h"
#include "daemon/base/log.h"
#include "daemon/base/service.h"
#include "daemon/server/reloader.h"
#include "daemon/server/server.h"
#include "daemon/web/web.h"

/* How long killed attempts get to report back. */
#define KILL_GRACE SECOND
/* How long the threads get to leave, and the disk to answer. */
#define GRACE (2 * SECOND)

struct daemon {
    struct services services;
    struct supervisor *supervisor;
    struct store *store;
    struct handlers *handlers;
    struct watch signals, supervisor_death;
    enum registry_phase phase;
    struct timer phase_end;
    struct timer nudge;
    bool handlers_killed;
    bool given_up;
    int exit_status;
};

static void end_phase_in(struct daemon *daemon, int64_t duration_ns)
{
    struct loop *loop = daemon->services.loop;
    timer_set(loop, &daemon->phase_end, clock_add(loop_now(loop), duration_ns));
}

static void enter(struct daemon *daemon, enum registry_phase phase)
{
    struct registry *registry = daemon->services.registry;
    /* Workers may use what is left of a drain's time to exit by themselves. */
    bool keeps_deadline = daemon->phase == REGISTRY_DRAINING && phase == REGISTRY_CLOSED &&
                          daemon->phase_end.due_ns - GRACE > loop_now(daemon->services.loop);
    if (phase == REGISTRY_DRAINING)
        end_phase_in(daemon, registry_config(registry)->shutdown_timeout_ns);
    else if (phase == REGISTRY_KILLING)
        end_phase_in(daemon, KILL_GRACE);
    else if (!keeps_deadline)
        end_phase_in(daemon, GRACE);
    daemon->phase = phase;
    service_stopping(phase == REGISTRY_DRAINING ? "Waiting for the running tasks" : "Stopping");
    registry_enter(registry, phase);
    if (phase == REGISTRY_CLOSED) {
        server_finish(daemon->services.server);
        web_finish(daemon->services.web);
    }
    /* What follows from this is deferred, and the loop must not sleep before it is looked at. */
    timer_set(daemon->services.loop, &daemon->nudge, 0);
}

static void hurry(struct daemon *daemon)
{
    if (daemon->phase < REGISTRY_CLOSED) {
        enter(daemon, daemon->phase + 1);
    } else if (!daemon->handlers_killed) {
        daemon->handlers_killed = true;
        loop_unwatch(daemon->services.loop, &daemon->supervisor_death);
        supervisor_kill_all(daemon->supervisor);
        end_phase_in(daemon, GRACE);
    } else {
        daemon->given_up = true;
    }
}

static void phase_timed_out(struct timer *timer)
{
    struct daemon *daemon = CONTAINER_OF(timer, struct daemon, phase_end);
    if (daemon->phase == REGISTRY_DRAINING)
        log_warning("shutdown_timeout has passed; stopping the tasks that still run");
    /* What has outlasted SIGKILL will not end by being given more time. */
    if (daemon->phase == REGISTRY_KILLING)
        hurry(daemon);
    hurry(daemon);
}

static void do_nothing(UNUSED struct timer *timer)
{
}

static void signalled(struct watch *watch, UNUSED uint32_t events)
{
    struct daemon *daemon = CONTAINER_OF(watch, struct daemon, signals);
    struct signalfd_siginfo signal;
    while (read(watch->fd, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGHUP) {
            reloader_ask(daemon->services.reloader, NULL);
        } else if (daemon->phase == REGISTRY_OPEN) {
            log_info("stopping once the running tasks end; a second signal stops them");
            hurry(daemon);
        } else if (daemon->phase != REGISTRY_KILLING && !daemon->handlers_killed) {
            log_info("stopping now");
            hurry(daemon);
        }
    }
}

static void supervisor_died(struct watch *watch, UNUSED uint32_t events)
{
    struct daemon *daemon = CONTAINER_OF(watch, struct daemon, supervisor_death);
    log_error("the process that supervises the handlers has died; stopping");
    daemon->exit_status = EXIT_FAILURE;
    loop_unwatch(daemon->services.loop, watch);
    while (daemon->phase < REGISTRY_KILLING)
        hurry(daemon);
    supervisor_kill_all(daemon->supervisor);
}

static bool watch_for_the_end(struct daemon *daemon, struct buffer *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    daemon->signals =
        (struct watch){signalled, .fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
    daemon->supervisor_death =
        (struct watch){supervisor_died, .fd = supervisor_death_fd(daemon->supervisor)};
    struct loop *loop = daemon->services.loop = loop_new();
    if (loop && loop_watch(loop, &daemon->signals, EPOLLIN) == 0 &&
        loop_watch(loop, &daemon->supervisor_death, EPOLLIN) == 0)
        return true;
    buffer_printf(error, "cannot set up the event loop: %m");
    return false;
}

/* After the supervisor has started, so that handlers keep the usual limit. */
static void raise_descriptor_limit(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

/* Linux 6.17 sizes a process's futex table by its cores, so that each wake-up searches through
 * dozens of idle threads. An older kernel refuses this, and has one large table for all. */
static void make_room_for_idle_threads(void)
{
    enum {
        FUTEX_HASH = 78,
        SET_SLOTS = 1,
        SLOTS = 2048
    };
    prctl(FUTEX_HASH, SET_SLOTS, SLOTS, 0, 0);
}

static struct store *open_store(struct daemon *daemon, const struct config *config,
                                struct buffer *error)
{
    struct loop *loop = daemon->services.loop;
    if (!config->database_url)
        return store_open(loop, config->database, error);
    /* It stands in for a database file, so that the next start trusts the marks beside it. */
    mknod(config->state_path, S_IFREG | 0600, 0);
    struct lease_terms terms = {config->lease_ns, supervisor_lease_timer(daemon->supervisor)};
    return store_open_shared(loop, config->database_url, config->database, &terms, error);
}

static bool start_with(struct daemon *daemon, const struct config *config, const char *locked,
                       struct buffer *error)
{
    struct services *services = &daemon->services;
    if (strcmp(config->state_path, locked) != 0) {
        buffer_printf(error, "`database` changed while the daemon was starting; start it again");
        return false;
    }
    services->server = server_new(services, config, supervisor_pid(daemon->supervisor), error);
    if (services->server)
        daemon->store = open_store(daemon, config, error);
    services->web = web_new(services);
    if (daemon->store && web_follow(services->web, config, error))
        daemon->handlers = handlers_new(daemon->supervisor, config->socket, locked, error);
    return daemon->handlers;
}

static bool start(struct daemon *daemon, const char *path, const char *database,
                  struct buffer *error)
{
    struct services *services = &daemon->services;
    daemon->supervisor = supervisor_start(database, error);
    if (!daemon->supervisor || !watch_for_the_end(daemon, error))
        return false;
    raise_descriptor_limit();
    make_room_for_idle_threads();
    struct config *config = NULL;
    services->reloader = reloader_start(services, path, &config, error);
    if (!services->reloader || !start_with(daemon, config, database, error)) {
        config_free(config);
        return false;
    }
    services->registry = registry_new(services->loop, daemon->store, daemon->handlers, config);
    log_info("executord " EXECUTORD_VERSION " is ready on %s with %zu executor%s", config->socket,
             config->executor_count, config->executor_count == 1 ? "" : "s");
    service_started(services->loop, config->executor_count);
    return true;
}

static bool is_at_rest(const struct daemon *daemon)
{
    const struct services *services = &daemon->services;
    return daemon->phase == REGISTRY_CLOSED && store_idle(daemon->store) &&
           !registry_has_tasks(services->registry) && !registry_has_threads(services->registry) &&
           !server_has_connections(services->server) && !web_has_connections(services->web);
}

static void serve(struct daemon *daemon)
{
    while (!is_at_rest(daemon) && !daemon->given_up) {
        loop_turn(daemon->services.loop);
        bool stopping = daemon->phase == REGISTRY_DRAINING || daemon->phase == REGISTRY_KILLING;
        if (stopping && !registry_has_tasks(daemon->services.registry))
            enter(daemon, REGISTRY_CLOSED);
    }
    handlers_note_clean_stop(daemon->handlers);
    if (daemon->given_up) {
        /* Their threads still use what would be freed. */
        log_warning("stopped, although a plugin or the disk has not answered");
        _exit(daemon->exit_status);
    }
}

static void free_parts(struct daemon *daemon)
{
    struct services *services = &daemon->services;
    loop_forget(services->loop);
    server_free(services->server);
    web_free(services->web);
    reloader_free(services->reloader);
    if (services->registry)
        registry_free(services->registry);
    handlers_free(daemon->handlers);
    store_close(daemon->store);
    supervisor_free(daemon->supervisor);
    loop_free(services->loop);
}

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* A reload that is asked for during the start waits; it must not end the process. */
    sigset_t reload;
    sigemptyset(&reload);
    sigaddset(&reload, SIGHUP);
    sigprocmask(SIG_BLOCK, &reload, NULL);
    /* With standard error closed, the log would go to whatever is opened next. */
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close(fd);
}

int daemon_run(const char *path, struct config *config)
{
    prepare_process();
    char *database = must(strdup(config->state_path));
    config_free(config);

    struct daemon daemon = {.phase_end.fire = phase_timed_out, .nudge.fire = do_nothing};
    struct buffer error = {0};
    bool started = start(&daemon, path, database, &error);
    if (started)
        serve(&daemon);
    free_parts(&daemon);
    if (started)
        log_info("stopped");
    else
        log_error("%s", buffer_string(&error));
    buffer_free(&error);
    free(database);
    return started ? daemon.exit_status : EXIT_FAILURE;
}
