/* What an executor's runners share, and the loop thread's side of it. */
#include <curl/curl.h>
#include <sys/eventfd.h>

#include "daemon/base/containers.h"
#include "daemon/handlers/crash_marks.h"
#include "daemon/handlers/plugin_loader.h"
#include "daemon/handlers/relay.h"
#include "daemon/handlers/runner.h"
#include "daemon/handlers/solo_gate.h"

struct handlers *handlers_new(struct supervisor *supervisor, const char *socket,
                              const char *database, struct buffer *error)
{
    CURLcode result = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (result != CURLE_OK) {
        buffer_printf(error, "cannot set up libcurl: %s", curl_easy_strerror(result));
        return NULL;
    }
    struct handlers *handlers = NEW(struct handlers);
    handlers->supervisor = supervisor;
    handlers->socket = must(strdup(socket));
    handlers->plugins = plugin_loader_new();
    handlers->gate = NEW(struct solo_gate);
    handlers->marks = crash_marks_open(database, supervisor_found_no_database(supervisor), error);
    if (handlers->marks && (handlers->relay = relay_new(error)))
        return handlers;
    handlers_free(handlers);
    return NULL;
}

void handlers_note_clean_stop(struct handlers *handlers)
{
    crash_marks_note_clean_stop(handlers->marks);
}

void handlers_free(struct handlers *handlers)
{
    if (!handlers)
        return;
    relay_free(handlers->relay);
    crash_marks_close(handlers->marks);
    plugin_loader_free(handlers->plugins);
    free(handlers->gate);
    free(handlers->socket);
    free(handlers);
    curl_global_cleanup();
}

struct revision *handler_take_revision(struct handler *handler)
{
    pthread_mutex_lock(&handler->lock);
    struct revision *revision = handler->revision;
    revision->references++;
    pthread_mutex_unlock(&handler->lock);
    return revision;
}

void revision_unref(struct revision *revision)
{
    if (!revision || --revision->references > 0)
        return;
    handler_config_free(&revision->config);
    free(revision);
}

static void revise(struct handler *handler, const struct handler_config *config)
{
    struct revision *revision = NEW(struct revision);
    revision->references = 1;
    handler_config_copy(&revision->config, config);
    pthread_mutex_lock(&handler->lock);
    struct revision *previous = atomic_exchange(&handler->revision, revision);
    pthread_mutex_unlock(&handler->lock);
    revision_unref(previous);
}

static void deliver_news(struct loop_call *call)
{
    struct handler *handler = CONTAINER_OF(call, struct handler, news);
    pthread_mutex_lock(&handler->lock);
    struct blob *error = handler->start_error;
    handler->start_error = NULL;
    handler->news_posted = false;
    pthread_mutex_unlock(&handler->lock);
    handler->starts.heard(handler->starts.context, error);
    blob_unref(error);
}

void handler_report_start(struct handler *handler, const char *error)
{
    if (!handler->starts.heard)
        return;
    pthread_mutex_lock(&handler->lock);
    blob_replace(&handler->start_error, error ? blob_printf("%s", error) : NULL);
    if (!handler->news_posted)
        loop_post(handler->starts.loop, &handler->news);
    handler->news_posted = true;
    pthread_mutex_unlock(&handler->lock);
}

struct handler *handler_new(struct handlers *handlers, const char *executor,
                            const struct handler_options *options)
{
    struct handler *handler = NEW(struct handler);
    handler->handlers = handlers;
    handler->executor = must(strdup(executor));
    handler->starts = options->starts;
    handler->news.run = deliver_news;
    pthread_mutex_init(&handler->lock, NULL);
    handler_update(handler, options);
    return handler;
}

bool handler_update(struct handler *handler, const struct handler_options *options)
{
    handler->kill_after_ns = options->kill_after_ns;
    handler->max_result = options->max_result;
    const struct revision *current = handler->revision;
    if (current && handler_config_equal(&current->config, options->config))
        return false;
    revise(handler, options->config);
    return true;
}

void handler_restart(struct handler *handler)
{
    const struct revision *current = handler->revision;
    revise(handler, &current->config);
}

void handler_free(struct handler *handler)
{
    if (!handler)
        return;
    revision_unref(handler->revision);
    pthread_mutex_destroy(&handler->lock);
    free(handler->executor);
    free(handler);
}

/* A runner publishes its attempt before it reads `stop`, so either it sees this or is woken. */
void attempt_stop(struct handler *handler, struct attempt *attempt, enum stop_request how)
{
    if (how <= attempt->stop)
        return;
    attempt->stop = how;
    pthread_mutex_lock(&handler->lock);
    const struct runner *runner;
    DL_FOREACH(handler->runners, runner) {
        if (runner->attempt == attempt && runner->wake >= 0)
            eventfd_write(runner->wake, 1);
    }
    pthread_mutex_unlock(&handler->lock);
}
