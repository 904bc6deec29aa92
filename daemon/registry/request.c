#include "daemon/registry/request.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/text.h"
#include "daemon/base/memory.h"

void answer_word(struct request *request, const char *word)
{
    request->deliver(request, &(struct answer){.kind = ANSWER_WORD, .word = word});
}

void answer_integer(struct request *request, int64_t number)
{
    request->deliver(request, &(struct answer){.kind = ANSWER_INTEGER, .number = number});
}

void answer_bytes(struct request *request, struct slice bytes)
{
    request->deliver(request, &(struct answer){.kind = ANSWER_BYTES, .bytes = bytes});
}

void answer_json(struct request *request, json_t *json)
{
    char *text = must(json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15)));
    answer_bytes(request, slice_of(text));
    free(text);
    json_decref(json);
}

void answer_error(struct request *request, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    request->deliver(request,
                     &(struct answer){.kind = ANSWER_ERROR, .word = code, .bytes = slice_of(text)});
    free(text);
}

void answer_unknown_name(struct request *request, const char *code, const char *problem,
                         const struct suggestion *suggestion)
{
    if (suggestion->best)
        answer_error(request, code, "%s '%s'; did you mean %s?", problem, suggestion->typed,
                     suggestion->best);
    else
        answer_error(request, code, "%s '%s'", problem, suggestion->typed);
}

void request_on_abandon(struct request *request, void (*abandon)(void *waiter), void *waiter)
{
    request->abandon = abandon;
    request->waiter = waiter;
    if (request->caller->gone)
        abandon(waiter);
}

json_t *json_text(struct slice text)
{
    struct buffer valid = {0};
    text_append_utf8(&valid, text);
    json_t *json = json_stringn_nocheck(buffer_string(&valid), valid.size);
    buffer_free(&valid);
    return must(json);
}

json_t *json_text_or_null(const char *text)
{
    return text ? json_text(slice_of(text)) : json_null();
}

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

json_t *json_count_or_null(uint64_t count)
{
    return count ? json_count(count) : json_null();
}

uint64_t json_count_at(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

const char *json_string_at(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

json_t *json_of_fields(const struct json_field *fields, size_t count)
{
    json_t *object = must(json_object());
    for (size_t i = 0; i < count; i++)
        json_object_set_new_nocheck(object, fields[i].name, fields[i].value);
    return object;
}
