#include "daemon/server/preview.h"

#include <errno.h>
#include <pthread.h>

#include "daemon/config/file.h"
#include "daemon/config/source.h"
#include "daemon/server/reloader.h"

struct preview {
    const struct services *services;
    struct request *request;
    char *label;
    enum config_use use;
    struct config_source source;
    struct config *config;
    struct buffer errors;
    pthread_t thread;
    struct loop_call parsed;
};

static void preview_free(struct preview *preview)
{
    config_free(preview->config);
    buffer_free(&preview->source.content);
    buffer_free(&preview->errors);
    free(preview->label);
    free(preview);
}

/* On a thread of its own, since a load looks up users and reads other files. */
static void *parse(void *argument)
{
    struct preview *preview = argument;
    preview->config = config_parse(reloader_path(preview->services->reloader), &preview->source,
                                   &preview->errors);
    loop_post(preview->services->loop, &preview->parsed);
    return NULL;
}

static void answer(struct loop_call *call)
{
    struct preview *preview = CONTAINER_OF(call, struct preview, parsed);
    const struct services *services = preview->services;
    pthread_join(preview->thread, NULL);
    if (preview->config && preview->use != CONFIG_DIFF) {
        registry_apply(services->registry, preview->request, preview->config, preview->use);
    } else if (preview->config) {
        registry_diff(services->registry, preview->request, preview->config);
    } else {
        char *errors =
            errors_on_one_line(buffer_string(&preview->errors),
                               strlen(reloader_path(services->reloader)), preview->label);
        answer_error(preview->request, "ERR", "%s", errors);
        free(errors);
    }
    preview_free(preview);
}

void preview_config(const struct services *services, struct request *request, char *label,
                    struct slice text, enum config_use use)
{
    struct preview *preview = NEW(struct preview);
    *preview = (struct preview){services, request, label, use, .parsed.run = answer};
    if (text.size > LARGEST_FILE)
        preview->source.error = -EFBIG;
    else
        buffer_append(&preview->source.content, text.data, text.size);
    request->set_load(request, LOAD_FULL);
    int error = pthread_create(&preview->thread, NULL, parse, preview);
    if (error) {
        answer_error(request, "BUSY", "cannot start a thread: %s", strerror(error));
        preview_free(preview);
    }
}
