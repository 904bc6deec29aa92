#include "daemon/web/files.h"

#include "daemon/web/responses.h"

#define OWN_FILES "script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'"

/* NULL data if there is none. */
static struct slice content_of(struct slice name)
{
    const struct console_file *file = console_files;
    while (file->name && !word_is(name, file->name))
        file++;
    return (struct slice){file->data, file->size};
}

static const char *type_of(const char *name)
{
    static const char *const types[][2] = {
        {".html", HTML_TYPE},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(strrchr(name, '.'), types[i][0]) == 0)
            return types[i][1];
    return "application/octet-stream";
}

void serve_file(struct exchange *exchange)
{
    const char *name = exchange->subject.size ? exchange->subject.data : "index.html";
    struct slice content = content_of(slice_of(name));
    if (!content.data) {
        respond_with_error(exchange, "NOTFOUND", "the console has no file '%.200s'", name);
        return;
    }
    respond(exchange, MHD_HTTP_OK, type_of(name), content);
    confine_page(exchange, OWN_FILES);
}

void respond_with_sign_in(struct exchange *exchange)
{
    respond(exchange, MHD_HTTP_UNAUTHORIZED, HTML_TYPE, content_of(slice_of("sign-in.html")));
    /* It may fetch no style sheet yet. Its text is fixed, and it has no script. */
    confine_page(exchange, "style-src 'unsafe-inline'; img-src data:");
}

void respond_with_key(struct exchange *exchange, const char *key)
{
    char *page =
        format_string("<!DOCTYPE html><meta name=\"color-scheme\" content=\"light dark\">"
                      "<title>executord</title><link rel=\"icon\" href=\"console/icon.svg\">"
                      "<script src=\"console/login.js\" data-key=\"%s\"></script>\n",
                      key);
    respond(exchange, MHD_HTTP_OK, HTML_TYPE, slice_of(page));
    confine_page(exchange, OWN_FILES);
    free(page);
}
