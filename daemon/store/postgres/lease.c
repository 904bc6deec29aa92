/* The lease's thread. Its connection runs nothing that waits for a batch.
 *
 * Notifications say only that there is news. They are sent from here, after the commit: inside it
 * they would make all hosts take turns at syncing. A host that has lost its connection both reads
 * the news and sends one, once it has another. */
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/store/committer.h"
#include "daemon/store/postgres/postgres.h"

/* Shares of the lease, counted from before the renewal was sent. */
#define RENEW_AT 0.2
#define STOP_WORK_AT 0.8
#define KILL_HANDLERS_AT 0.85

#define RETRY_INTERVAL (200 * MILLISECOND)
#define ANNOUNCEMENT_GAP (4 * MILLISECOND)
#define LEAST_PATIENCE (2 * SECOND)

struct lease {
    int64_t length_ns;
    int timer, news, wake;
    pthread_t thread;
    _Atomic uint32_t id;
    _Atomic int64_t end_ns;
    _Atomic int64_t store_failing_since_ns; /* or NEVER */
    atomic_bool announcing, reporting, stopping;

    pthread_mutex_t lock; /* guards these */
    char *report;
    int64_t least_offset_ms, most_offset_ms; /* of the database's clock from monotonic time */

    /* The thread's own. */
    struct link link;
    int64_t renew_ns, announce_ns;
    bool alone; /* so news waits, until a host that joins has announced itself */
};

uint32_t lease_id(const struct lease *lease)
{
    return lease->id;
}

int64_t lease_end_ns(const struct lease *lease)
{
    return lease->end_ns;
}

bool lease_covers(const struct lease *lease, uint32_t claim)
{
    /* In this order, because a new lease sets its id before its end. */
    return clock_now_ns() < lease->end_ns && claim == lease->id;
}

int lease_news_fd(const struct lease *lease)
{
    return lease->news;
}

static void request(struct lease *lease, atomic_bool *flag)
{
    if (!atomic_exchange(flag, true))
        eventfd_write(lease->wake, 1);
}

void lease_announce(struct lease *lease)
{
    request(lease, &lease->announcing);
}

void lease_report(struct lease *lease, const char *report)
{
    pthread_mutex_lock(&lease->lock);
    free(lease->report);
    lease->report = must(strdup(report));
    pthread_mutex_unlock(&lease->lock);
    lease_renew_now(lease);
}

void lease_renew_now(struct lease *lease)
{
    request(lease, &lease->reporting);
}

void lease_note_batch(struct lease *lease, bool committed)
{
    lease->store_failing_since_ns =
        committed ? NEVER : MIN(lease->store_failing_since_ns, clock_now_ns());
}

int64_t lease_clock_error_ms(struct lease *lease, int64_t offset_ms)
{
    pthread_mutex_lock(&lease->lock);
    int64_t nearest_ms = MIN(MAX(offset_ms, lease->least_offset_ms), lease->most_offset_ms);
    pthread_mutex_unlock(&lease->lock);
    return nearest_ms - offset_ms;
}

/* The database read its clock at some moment between the two. */
static void note_clock(struct lease *lease, int64_t database_ms, int64_t start_ns, int64_t end_ns)
{
    pthread_mutex_lock(&lease->lock);
    lease->least_offset_ms = database_ms - end_ns / MILLISECOND;
    lease->most_offset_ms = database_ms - start_ns / MILLISECOND;
    pthread_mutex_unlock(&lease->lock);
}

static int64_t after(const struct lease *lease, int64_t start_ns, double share)
{
    return start_ns + (int64_t)((double)lease->length_ns * share);
}

static void set_end(struct lease *lease, int64_t end_ns, int64_t kill_ns)
{
    struct itimerspec kill = {.it_value = clock_timespec(kill_ns)};
    timerfd_settime(lease->timer, TFD_TIMER_ABSTIME, &kill, NULL);
    lease->end_ns = end_ns;
}

/* Leaves `renew_ns` in the past if the lease turns out to have ended. */
static void renew(struct lease *lease)
{
    bool reported = atomic_exchange(&lease->reporting, false);
    bool reconnects = !lease->link.connection; /* An announcement may have been lost with it. */
    if (reconnects && link_connect(&lease->link))
        link_script(&lease->link, "LISTEN executord");
    int64_t start_ns = clock_now_ns();
    bool fresh = start_ns >= lease->end_ns;
    struct parameters parameters = {0};
    put_number(&parameters, fresh ? 0 : lease->id);
    put_number(&parameters, lease->length_ns / MILLISECOND);
    pthread_mutex_lock(&lease->lock);
    put_text(&parameters, lease->report);
    pthread_mutex_unlock(&lease->lock);
    struct fields answer = link_ask(&lease->link, "SELECT * FROM renew($1, $2, $3)", &parameters);
    uint32_t id = (uint32_t)next_number(&answer);
    int64_t now_ns = clock_now_ns(), others_ns = next_number(&answer) * MILLISECOND;

    lease->renew_ns = lease->link.failure ? now_ns + RETRY_INTERVAL : 0;
    if (lease->link.failure)
        return;
    note_clock(lease, next_number(&answer), start_ns, now_ns);
    if (!id || (!fresh && now_ns >= lease->end_ns)) {
        set_end(lease, 0, 1);
        return;
    }
    if (fresh && lease->id)
        log_info("this host has a lease again");
    lease->id = id;
    set_end(lease, after(lease, start_ns, STOP_WORK_AT), after(lease, start_ns, KILL_HANDLERS_AT));
    /* Also just after another host's lease would end, so that its tasks move at once. */
    lease->renew_ns = MIN(after(lease, start_ns, RENEW_AT),
                          now_ns + (others_ns > 0 ? others_ns + MILLISECOND : RETRY_INTERVAL));
    lease->alone = !fresh && next_number(&answer) == 0;
    if (fresh || reported || reconnects)
        lease->announcing = true;
}

/* A host that can store no outcome has to let its claims go to the others. */
static void renew_if_of_use(struct lease *lease)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns - lease->length_ns < lease->store_failing_since_ns)
        renew(lease);
    else
        lease->renew_ns = now_ns + RETRY_INTERVAL;
}

static bool has_announcement(const struct lease *lease)
{
    return lease->link.connection && lease->announcing && !lease->alone;
}

static void announce(struct lease *lease)
{
    lease->announcing = false;
    lease->announce_ns = clock_now_ns() + ANNOUNCEMENT_GAP;
    link_ask(&lease->link, "SELECT pg_notify('executord', '')", NULL);
}

static void pass_notifications_on(struct lease *lease)
{
    PGconn *connection = lease->link.connection;
    bool any = false;
    for (PGnotify *notification; (notification = PQnotifies(connection)); PQfreemem(notification))
        any |= notification->be_pid != PQbackendPID(connection);
    lease->alone &= !any;
    if (any)
        eventfd_write(lease->news, 1);
}

static void await_work(struct lease *lease)
{
    struct link *link = &lease->link;
    int64_t until_ns = lease->renew_ns;
    if (!link->connection)
        until_ns = MIN(until_ns, clock_now_ns() + RETRY_INTERVAL);
    else if (has_announcement(lease))
        until_ns = MIN(until_ns, lease->announce_ns);
    struct pollfd fds[] = {{lease->wake, POLLIN, 0}, {PQsocket(link->connection), POLLIN, 0}};
    poll(fds, COUNT_OF(fds), clock_poll_timeout(until_ns, clock_now_ns()));
    eventfd_t ignored;
    if (fds[0].revents)
        eventfd_read(lease->wake, &ignored);
    if (fds[1].revents && !PQconsumeInput(link->connection))
        link_close(link);
}

static void *run(void *argument)
{
    struct lease *lease = argument;
    for (; !lease->stopping; await_work(lease)) {
        if (!lease->link.connection || lease->reporting || clock_now_ns() >= lease->renew_ns) {
            renew_if_of_use(lease);
            eventfd_write(lease->news, 1);
        }
        if (has_announcement(lease) && clock_now_ns() >= lease->announce_ns)
            announce(lease);
        pass_notifications_on(lease);
    }
    return NULL;
}

static void lease_free(struct lease *lease)
{
    link_close(&lease->link);
    close(lease->news);
    close(lease->wake);
    free(lease->report);
    free(lease);
}

struct lease *lease_start(const char *url, const struct lease_terms *terms, struct buffer *error)
{
    struct lease *lease = NEW(struct lease);
    *lease = (struct lease){
        .length_ns = terms->length_ns,
        .timer = terms->timer,
        .news = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK),
        .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .store_failing_since_ns = NEVER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .report = must(strdup("{}")),
        .link = {.url = url, .patience_ns = MAX(terms->length_ns / 4, LEAST_PATIENCE)},
    };
    int failure = lease->news < 0 || lease->wake < 0 ? errno : 0;
    if (!failure)
        renew(lease);
    if (!failure && !lease->link.failure &&
        !(failure = store_thread_start(&lease->thread, "lease", run, lease)))
        return lease;
    buffer_append_string(error, lease->link.failure ?: strerror(failure));
    lease_free(lease);
    return NULL;
}

void lease_stop(struct lease *lease)
{
    request(lease, &lease->stopping);
    pthread_join(lease->thread, NULL);
    lease_free(lease);
}
