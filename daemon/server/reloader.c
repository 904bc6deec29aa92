#include "daemon/server/reloader.h"

#include "daemon/base/log.h"
#include "daemon/base/service.h"
#include "daemon/config/watcher.h"
#include "daemon/server/server.h"
#include "daemon/web/web.h"

struct asker {
    struct request *request;
    uint64_t number;
    struct asker *prev, *next;
};

struct reloader {
    const struct services *services;
    const char *path;
    struct config_watcher *watcher;
    struct asker *askers;
};

char *errors_on_one_line(const char *errors, size_t skipped, const char *label)
{
    struct buffer joined = {0};
    for (const char *line = errors; *line;) {
        const char *end = strchrnul(line, '\n');
        line += MIN(skipped, (size_t)(end - line));
        buffer_printf(&joined, "%s%s%.*s", joined.size ? " | " : "", label, (int)(end - line),
                      line);
        line = end + (*end != '\0');
    }
    char *text = must(strdup(buffer_string(&joined)));
    buffer_free(&joined);
    return text;
}

/* The port moves first, since that can fail, and only for a config that the registry will take. */
static const char *put_in_force(const struct services *services, struct config *config,
                                const char *errors, const struct caller *caller)
{
    struct buffer error = {0};
    char *objection = config ? registry_why_not_in_force(services->registry, config) : NULL;
    if (config && !objection && !web_follow(services->web, config, &error)) {
        config_free(config);
        config = NULL;
        buffer_append_string(&error, "\n");
        errors = buffer_string(&error);
    }
    const char *refusal = registry_reconfigure(services->registry, config, errors, caller);
    buffer_free(&error);
    free(objection);
    return refusal;
}

static void loaded(void *context, struct config *config, const char *errors, uint64_t number)
{
    struct reloader *reloader = context;
    const struct services *services = reloader->services;
    const struct asker *first = reloader->askers;
    const struct caller *caller = first && first->number <= number ? first->request->caller : NULL;
    const char *refusal = put_in_force(services, config, errors, caller);
    server_set_group(services->server, registry_config(services->registry)->socket_group);
    char *joined = refusal ? errors_on_one_line(refusal, 0, "") : NULL;
    if (refusal)
        log_error("the config is not in force, and the previous one stays: %s", joined);
    else
        log_info("the config is reloaded");
    service_reloaded(registry_config(services->registry)->executor_count, joined);
    for (struct asker *asker; (asker = reloader->askers) && asker->number <= number;) {
        DL_DELETE(reloader->askers, asker);
        if (refusal)
            answer_error(asker->request, "ERR", "%s", joined);
        else
            answer_word(asker->request, "OK");
        free(asker);
    }
    free(joined);
}

struct reloader *reloader_start(const struct services *services, const char *path,
                                struct config **config, struct buffer *errors)
{
    struct reloader *reloader = NEW(struct reloader);
    reloader->services = services;
    reloader->path = path;
    reloader->watcher =
        config_watcher_start(services->loop, path, loaded, reloader, config, errors);
    if (reloader->watcher)
        return reloader;
    free(reloader);
    return NULL;
}

void reloader_ask(struct reloader *reloader, struct request *request)
{
    uint64_t number = config_watcher_request(reloader->watcher);
    service_reloading();
    if (!request)
        return;
    struct asker *asker = NEW(struct asker);
    *asker = (struct asker){.request = request, .number = number};
    DL_APPEND(reloader->askers, asker);
    request->set_load(request, LOAD_FULL);
}

const char *reloader_path(const struct reloader *reloader)
{
    return reloader->path;
}

void reloader_free(struct reloader *reloader)
{
    if (reloader)
        config_watcher_free(reloader->watcher);
    free(reloader);
}
