/* A POST for each attempt. Each pool thread keeps its own connection alive. */
#include <curl/curl.h>
#include <inttypes.h>
#include <strings.h>

#include "common/version.h"
#include "daemon/handlers/runner.h"

#define LONGEST_RETRY_AFTER (24 * HOUR)
#define LONGEST_POLL_MS 1000
#define SHORTEST_SECRET 4
/* More than is shown, so that a secret is never cut in two before it is masked. */
#define LONGEST_ERROR_BODY (8 * LONGEST_ERROR_TEXT)

struct client {
    CURLM *multi; /* only so that a transfer can be interrupted; it owns the connection */
    CURL *easy;
    char error[CURL_ERROR_SIZE];

    uint64_t max_result;
    struct buffer body;
    bool body_cut;
};

static long status_of(const struct client *client)
{
    long status = 0;
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool is_success(long status)
{
    return status >= 200 && status <= 299;
}

static size_t take_body(char *data, UNUSED size_t one, size_t size, void *context)
{
    struct client *client = context;
    size_t limit = is_success(status_of(client)) ? client->max_result : LONGEST_ERROR_BODY;
    size_t taken = MIN(size, limit - client->body.size);
    buffer_append(&client->body, data, taken);
    if (client->body.failed)
        out_of_memory();
    client->body_cut = taken < size;
    return taken;
}

static void free_state(struct runner *runner)
{
    struct client *client = runner->state;
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    free(client);
}

/* libcurl verifies certificates and follows no redirect unless it is told otherwise. */
static CURLcode configure(struct client *client, const struct handler_config *config)
{
    CURL *easy = client->easy;
    CURLcode result = curl_easy_setopt(easy, CURLOPT_URL, config->url);
    result = result ?: curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    result = result ?: curl_easy_setopt(easy, CURLOPT_PROXY, "");
    result = result ?: curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, config->unix_socket);
    result = result ?: curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    result = result ?: curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    result = result ?: curl_easy_setopt(easy, CURLOPT_USERAGENT, "executord/" EXECUTORD_VERSION);
    result = result ?: curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->error);
    result = result ?: curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    result = result ?: curl_easy_setopt(easy, CURLOPT_WRITEDATA, client);
    if (config->ca_file) {
        result = result ?: curl_easy_setopt(easy, CURLOPT_CAINFO, config->ca_file);
        result = result ?: curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    return result;
}

static CURLcode open_client(struct runner *runner)
{
    struct client *client = runner->state = NEW(struct client);
    client->multi = curl_multi_init();
    client->easy = curl_easy_init();
    CURLcode result = client->multi && client->easy ? configure(client, &runner->revision->config)
                                                    : CURLE_FAILED_INIT;
    if (result != CURLE_OK) {
        free_state(runner);
        runner->state = NULL;
    }
    return result;
}

static void add_header(struct curl_slist **headers, const char *line)
{
    *headers = must(curl_slist_append(*headers, line));
}

static void add_number(struct curl_slist **headers, const char *name, uint64_t number)
{
    char *line = format_string("%s: %" PRIu64, name, number);
    add_header(headers, line);
    free(line);
}

static struct curl_slist *list_headers(const struct runner *runner, const struct attempt *attempt)
{
    struct curl_slist *headers = NULL;
    add_number(&headers, "Executor-Task-Id", attempt->task_id);
    add_number(&headers, "Executor-Attempt", attempt->number);
    add_number(&headers, "Executor-Budget-Ms", runner_budget_ms(runner));
    bool has_type = false;
    for (char **line = runner->revision->config.headers; *line; line++) {
        add_header(&headers, *line);
        has_type |= strncasecmp(*line, "Content-Type:", strlen("Content-Type:")) == 0;
    }
    if (!has_type)
        add_header(&headers, "Content-Type: application/octet-stream");
    /* Or libcurl would wait a second before each large body for servers that ignore it. */
    add_header(&headers, "Expect:");
    return headers;
}

/* Returns false if the attempt is cut off first. */
static bool await_transfer(struct client *client, struct runner *runner, CURLcode *result)
{
    for (int running, queued; curl_multi_perform(client->multi, &running) == CURLM_OK;) {
        const CURLMsg *done = curl_multi_info_read(client->multi, &queued);
        if (done) {
            *result = done->data.result;
            return true;
        }
        if (runner_is_cut_off(runner))
            return false;
        int64_t budget_ms = runner_budget_ms(runner) ?: LONGEST_POLL_MS;
        struct curl_waitfd wake = {.fd = runner->wake, .events = CURL_WAIT_POLLIN};
        curl_multi_poll(client->multi, &wake, 1, (int)MIN(budget_ms, LONGEST_POLL_MS), NULL);
        if (wake.revents)
            runner_clear_wake(runner);
    }
    return true;
}

static bool post(struct client *client, struct runner *runner, const struct attempt *attempt,
                 CURLcode *result)
{
    struct curl_slist *headers = list_headers(runner, attempt);
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)attempt->payload.size);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS, attempt->payload.data ?: "");
    client->max_result = runner->handler->max_result;
    client->body_cut = false;
    client->error[0] = '\0';
    *result = CURLE_FAILED_INIT;
    bool ended = curl_multi_add_handle(client->multi, client->easy) != CURLM_OK ||
                 await_transfer(client, runner, result);
    curl_multi_remove_handle(client->multi, client->easy);
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, NULL);
    curl_slist_free_all(headers);
    return ended;
}

static void mask(struct buffer *text, const char *secret)
{
    size_t size = strlen(secret);
    if (size < SHORTEST_SECRET || !text->size)
        return;
    const char *end = text->data + text->size;
    for (char *at = text->data; (at = memmem(at, end - at, secret, size)); at += size)
        memset(at, '*', size);
}

/* Some servers quote the credentials that they refuse, with or without a scheme such as Bearer. */
static void mask_headers(struct buffer *text, char *const *headers)
{
    for (; *headers; headers++) {
        const char *value = *headers + strcspn(*headers, ":");
        value += strspn(value, ": ");
        mask(text, value);
        mask(text, strrchr(value, ' ') ? strrchr(value, ' ') + 1 : "");
    }
}

static void judge_refusal(struct client *client, const struct handler_config *config,
                          struct attempt *attempt)
{
    long status = status_of(client);
    bool for_good = status == 400 || status == 413 || status == 415 || status == 422;
    bool redirect = status >= 300 && status <= 399;
    char *reason =
        format_string("HTTP %ld%s", status, redirect ? " (redirects are not followed)" : "");
    mask_headers(&client->body, config->headers);
    attempt_fail(attempt, for_good ? VERDICT_FAILED : VERDICT_RETRY, reason,
                 (struct slice){client->body.data, client->body.size});
    free(reason);

    curl_off_t seconds = 0;
    curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0)
        attempt->retry_after_ns = MIN(seconds, LONGEST_RETRY_AFTER / SECOND) * SECOND;
}

static void judge(struct client *client, const struct handler_config *config, CURLcode result,
                  struct attempt *attempt)
{
    if (result != CURLE_OK && !client->body_cut) {
        bool is_ours = result == CURLE_SSL_CACERT_BADFILE || result == CURLE_URL_MALFORMAT ||
                       result == CURLE_FAILED_INIT;
        attempt_fail(attempt, is_ours ? VERDICT_UNAVAILABLE : VERDICT_RETRY,
                     "the HTTP request failed",
                     slice_of(client->error[0] ? client->error : curl_easy_strerror(result)));
    } else if (!is_success(status_of(client))) {
        judge_refusal(client, config, attempt);
    } else if (client->body_cut) {
        attempt_end_too_large(attempt, client->max_result);
    } else {
        attempt_end(attempt, VERDICT_SUCCEEDED, blob_new(client->body.data, client->body.size));
    }
}

static void run(struct runner *runner, struct attempt *attempt)
{
    CURLcode result = runner->state ? CURLE_OK : open_client(runner);
    if (result != CURLE_OK) {
        attempt_fail(attempt, VERDICT_UNAVAILABLE, "cannot set up libcurl",
                     slice_of(curl_easy_strerror(result)));
        return;
    }
    if (!runner_start_clock(runner))
        return;
    struct client *client = runner->state;
    if (post(client, runner, attempt, &result))
        judge(client, &runner->revision->config, result, attempt);
    else
        attempt_end_cut_off(attempt, slice_of(""));
    buffer_free(&client->body);
}

const struct runner_kind http_kind = {.run = run, .free_state = free_state};
