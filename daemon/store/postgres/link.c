#include "daemon/store/postgres/link.h"

#include <poll.h>
#include <stdio.h>

#define DEADLOCK_DETECTED "40P01"

/* Every query has an index made for it. The planner is held to those, since a plan that it made
 * for an empty table would be kept while the table grows.
 * synchronous_commit is set even to what it is, or a reload of the server could turn it off. */
static const char session_settings[] =
    "SET search_path = executord; SET default_transaction_isolation = 'read committed';"
    "SET plan_cache_mode = force_generic_plan; SET jit = off; SET enable_seqscan = off;"
    "SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;"
    "SET enable_sort = off; SET max_parallel_workers_per_gather = 0;"
    "SELECT set_config('synchronous_commit',"
    " coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), false)";

struct statement {
    const char *text;
    char name[16];
    struct statement *next;
};

static void drop_results(struct link *link)
{
    PGresult **results = (PGresult **)link->results.data;
    for (size_t i = 0; i < link->results.size / sizeof(PGresult *); i++)
        PQclear(results[i]);
    buffer_free(&link->results);
}

static void disconnect(struct link *link)
{
    PQfinish(link->connection);
    link->connection = NULL;
    link->sent = 0;
    drop_results(link);
    struct statement *statement, *next;
    LL_FOREACH_SAFE(link->prepared, statement, next) {
        free(statement);
    }
    link->prepared = NULL;
}

void link_close(struct link *link)
{
    disconnect(link);
    free(link->failure);
    link->failure = NULL;
    link->deadlocked = false;
}

void link_fail(struct link *link, const char *format, ...)
{
    if (!link->failure) {
        va_list arguments;
        va_start(arguments, format);
        link->failure = format_list(format, arguments);
        va_end(arguments);
        link->failure[strcspn(link->failure, "\n")] = '\0';
    }
    disconnect(link);
}

/* Takes what a call on the connection returned, and says whether all is still well. */
static bool check(struct link *link, bool succeeded)
{
    if (!succeeded)
        link_fail(link, "%s", PQerrorMessage(link->connection));
    return succeeded;
}

static bool await_server(struct link *link)
{
    int unsent = PQflush(link->connection);
    if (!check(link, unsent >= 0))
        return false;
    if (!PQisBusy(link->connection)) /* flushing also reads */
        return true;
    struct pollfd socket = {PQsocket(link->connection), POLLIN | (unsent ? POLLOUT : 0), 0};
    if (poll(&socket, 1, clock_poll_timeout(link->patience_ns, 0)) != 0)
        return check(link, PQconsumeInput(link->connection));
    link_fail(link, "the server has not answered for %jd ms",
              (intmax_t)(link->patience_ns / MILLISECOND));
    return false;
}

/* NULL at the end of a statement's results, and after a failure. */
static PGresult *next_result(struct link *link)
{
    while (link->connection && PQisBusy(link->connection) && await_server(link))
        continue;
    PGresult *result = link->connection ? PQgetResult(link->connection) : NULL;
    if (!result || PQresultStatus(result) != PGRES_FATAL_ERROR)
        return result;
    link->deadlocked =
        strcmp(PQresultErrorField(result, PG_DIAG_SQLSTATE) ?: "", DEADLOCK_DETECTED) == 0;
    link_fail(link, "%s",
              PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: PQresultErrorMessage(result));
    PQclear(result);
    return NULL;
}

bool link_script(struct link *link, const char *text)
{
    if (!link->connection || !check(link, PQexitPipelineMode(link->connection)) ||
        !check(link, PQsendQuery(link->connection, text)))
        return false;
    for (PGresult *result; (result = next_result(link));)
        PQclear(result);
    return link->connection && check(link, PQenterPipelineMode(link->connection));
}

static void ignore_notice(UNUSED void *context, UNUSED const char *message)
{
}

/* libpq's own complaint would quote the URL. */
static bool parses(const char *url, size_t size)
{
    char *start = must(strndup(url, size));
    PQconninfoOption *parsed = PQconninfoParse(start, NULL);
    bool valid = parsed;
    PQconninfoFree(parsed);
    free(start);
    return valid;
}

/* What follows password= may be the rest of a password with an & in it, so it is only counted. */
static void refuse_url(struct link *link)
{
    const char *url = link->url, *parameter = url;
    size_t end = strcspn(url, "?");
    int place = 0;
    for (; url[end] && parses(url, end); place++) {
        parameter = url + end + 1;
        end += 1 + strcspn(parameter, "&");
    }
    const char *password = strcasestr(url, "password=");
    int name_size = (int)strspn(parameter, "abcdefghijklmnopqrstuvwxyz_"
                                           "ABCDEFGHIJKLMNOPQRSTUVWXYZ-0123456789");
    bool named = name_size && parameter[name_size] == '=' && (!password || password >= parameter);
    char *part = place == 0 ? format_string("its user, password, host or database")
                 : named    ? format_string("its parameter `%.*s`", name_size, parameter)
                            : format_string("its parameter number %d", place);
    link_fail(link,
              "the URL is not valid in %s: check the spelling, and percent-encode any special "
              "character",
              part);
    free(part);
}

bool link_connect(struct link *link)
{
    link_close(link);
    if (!parses(link->url, strlen(link->url))) {
        refuse_url(link);
        return false;
    }
    /* The URL comes last, so that it can override the others. */
    const char *const names[] = {"connect_timeout", "fallback_application_name", "client_encoding",
                                 "dbname", NULL};
    const char *const values[] = {"5", "executord", "UTF8", link->url, NULL};
    link->connection = must(PQconnectdbParams(names, values, true));
    PQsetNoticeProcessor(link->connection, ignore_notice, NULL);
    return check(link, PQstatus(link->connection) == CONNECTION_OK) &&
           check(link, PQsetnonblocking(link->connection, true) == 0) &&
           link_script(link, session_settings);
}

bool link_is_open(struct link *link)
{
    struct pollfd socket = {PQsocket(link->connection), POLLRDHUP, 0};
    return link->connection && poll(&socket, 1, 0) == 0;
}

static const char *prepare(struct link *link, const char *text, const struct parameters *parameters)
{
    struct statement *statement;
    LL_SEARCH_SCALAR(link->prepared, statement, text, text);
    if (statement)
        return statement->name;
    int count;
    LL_COUNT(link->prepared, statement, count);
    statement = NEW(struct statement);
    statement->text = text;
    snprintf(statement->name, sizeof statement->name, "s%d", count);
    LL_PREPEND(link->prepared, statement);
    bool sent = PQsendPrepare(link->connection, statement->name, text, parameters->count,
                              parameters->types);
    return check(link, sent) ? statement->name : NULL;
}

size_t link_send(struct link *link, const char *text, struct parameters *parameters)
{
    struct parameters none = {0};
    parameters = parameters ?: &none;
    const char *values[MOST_PARAMETERS];
    int sizes[MOST_PARAMETERS], binary[MOST_PARAMETERS];
    for (int i = 0; i < parameters->count; i++) {
        values[i] = parameters->is_null[i] ? NULL : parameters->values[i].data ?: "";
        sizes[i] = (int)parameters->values[i].size;
        binary[i] = true;
    }
    const char *name = link->connection ? prepare(link, text, parameters) : NULL;
    if (name)
        check(link, PQsendQueryPrepared(link->connection, name, parameters->count, values, sizes,
                                        binary, true));
    for (int i = 0; i < parameters->count; i++)
        buffer_free(&parameters->values[i]);
    *parameters = (struct parameters){0};
    return link->sent++;
}

void link_flush(struct link *link)
{
    if (link->connection)
        check(link, PQflush(link->connection) >= 0);
}

/* Every statement that is sent returns rows, which tells its result from that of preparing it. */
bool link_commit(struct link *link)
{
    drop_results(link);
    link->sent = 0;
    if (!link->connection || !check(link, PQpipelineSync(link->connection)))
        return false;
    while (link->connection && check(link, PQstatus(link->connection) == CONNECTION_OK)) {
        PGresult *result = next_result(link);
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_TUPLES_OK)
            push(&link->results, &result, sizeof(PGresult *));
        else
            PQclear(result);
        if (status == PGRES_PIPELINE_SYNC)
            return true;
    }
    return false;
}

const PGresult *link_result(const struct link *link, size_t index)
{
    bool exists = index < link->results.size / sizeof(PGresult *);
    return exists ? ((PGresult **)link->results.data)[index] : NULL;
}

struct fields link_ask(struct link *link, const char *text, struct parameters *parameters)
{
    size_t index = link_send(link, text, parameters);
    link_commit(link);
    return (struct fields){.result = link_result(link, index)};
}
