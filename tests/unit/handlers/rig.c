#include "tests/unit/handlers/rig.h"

#include <ctype.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/base/containers.h"

struct rig rig;

struct kept {
    struct buffer text;
    struct kept *next;
};

static struct kept *all_kept;

static struct buffer *kept_buffer(void)
{
    struct kept *kept = NEW(struct kept);
    LL_PREPEND(all_kept, kept);
    return &kept->text;
}

char *text_of(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    assert_true(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    struct buffer *copy = kept_buffer();
    buffer_append_string(copy, text);
    free(text);
    return (char *)buffer_string(copy);
}

const char *file_text(const char *path)
{
    struct buffer *text = kept_buffer();
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return "";
    for (ssize_t size; (size = read(fd, buffer_reserve(text, 4096), 4096)) > 0;)
        text->size += size;
    close(fd);
    return buffer_string(text);
}

void write_file(const char *path, struct slice content)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);
    assert_int_equal(write(fd, content.data, content.size), content.size);
    close(fd);
}

void capture_log(void)
{
    int log = open("log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    rig.saved_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    assert_int_equal(dup2(log, STDERR_FILENO), STDERR_FILENO);
    close(log);
}

int rig_set_up_bare(UNUSED void **state)
{
    signal(SIGPIPE, SIG_IGN);
    rig = (struct rig){.top = getcwd(NULL, 0), .saved_stderr = -1};
    rig.build = getenv("EXECUTORD_BUILD") ?: text_of("%s/build", rig.top);
    rig.folder = mkdtemp(text_of("/tmp/executord-handlers-XXXXXX"));
    static char *none[] = {NULL};
    rig.config = (struct handler_config){.argv = none,
                                         .env = none,
                                         .headers = none,
                                         .dir = rig.folder,
                                         .start_timeout_ns = PATIENCE};
    rig.options = (struct handler_options){&rig.config, PATIENCE, .max_result = 16 * MIB};
    return rig.folder ? chdir(rig.folder) : -1;
}

void rig_start(void)
{
    struct buffer error = {0};
    rig.supervisor = supervisor_start("state/db", &error);
    if (rig.supervisor)
        rig.handlers = handlers_new(rig.supervisor, "/the/socket", "state/db", &error);
    if (!rig.handlers)
        fail_msg("%s", buffer_string(&error));
    write_file("state/db", slice_of(""));
}

int rig_set_up(void **state)
{
    if (rig_set_up_bare(state) < 0)
        return -1;
    rig_start();
    return 0;
}

void rig_stop(void)
{
    runner_free(rig.runner);
    handler_free(rig.handler);
    handlers_free(rig.handlers);
    supervisor_free(rig.supervisor);
    rig.runner = NULL;
    rig.handler = NULL;
    rig.handlers = NULL;
    rig.supervisor = NULL;
}

static int remove_entry(const char *path, UNUSED const struct stat *file, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

int rig_tear_down(UNUSED void **state)
{
    rig_stop();
    if (rig.saved_stderr >= 0) {
        dup2(rig.saved_stderr, STDERR_FILENO);
        close(rig.saved_stderr);
    }
    int result = chdir(rig.top) ?: nftw(rig.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    blob_unref(rig.last.output);
    free(rig.top);
    for (struct kept *next; all_kept; all_kept = next) {
        next = all_kept->next;
        buffer_free(&all_kept->text);
        free(all_kept);
    }
    return result;
}

bool rig_apply(void)
{
    if (rig.handler)
        return handler_update(rig.handler, &rig.options);
    rig.handler = handler_new(rig.handlers, "jobs", &rig.options);
    rig.runner = runner_new(rig.handler);
    return true;
}

void use_process(enum handler_kind kind, char **argv)
{
    rig.config.kind = kind;
    rig.config.argv = argv;
    rig_apply();
}

struct attempt attempt_of(const char *payload)
{
    return (struct attempt){
        .task_id = 41, .number = 2, .payload = slice_of(payload), .deadline_ns = NEVER};
}

static const struct attempt *keep(const struct attempt *attempt)
{
    blob_unref(rig.last.output);
    rig.last = *attempt;
    return &rig.last;
}

const struct attempt *run_attempt(struct attempt attempt)
{
    runner_run(rig.runner, &attempt);
    return keep(&attempt);
}

const struct attempt *run(const char *payload)
{
    return run_attempt(attempt_of(payload));
}

const struct attempt *run_within(const char *payload, int64_t timeout_ns)
{
    struct attempt attempt = attempt_of(payload);
    attempt.deadline_ns = clock_now_ns() + timeout_ns;
    attempt.latest_deadline_ns = NEVER;
    return run_attempt(attempt);
}

static void *job_run(void *context)
{
    struct job *job = context;
    struct runner *own = job->runner ? NULL : runner_new(rig.handler);
    runner_run(job->runner ?: own, &job->attempt);
    runner_free(own);
    return NULL;
}

void job_start(struct job *job, struct attempt attempt, struct runner *runner)
{
    *job = (struct job){.runner = runner, .attempt = attempt};
    assert_int_equal(pthread_create(&job->thread, NULL, job_run, job), 0);
}

const struct attempt *job_finish(struct job *job)
{
    pthread_join(job->thread, NULL);
    return keep(&job->attempt);
}

void assert_ends(const struct attempt *attempt, enum verdict verdict, const char *output)
{
    assert_string_equal(blob_slice(attempt->output).data, output);
    assert_int_equal(attempt->verdict, verdict);
}

void assert_mentions(const struct attempt *attempt, enum verdict verdict, const char *part)
{
    const char *output = blob_slice(attempt->output).data;
    if (attempt->verdict != verdict || !strstr(output, part))
        fail_msg("expected verdict %d with \"%s\", got %d with \"%s\"", verdict, part,
                 attempt->verdict, output);
}

void assert_upper_cases_large_payload(void)
{
    size_t size = 3 * MIB + 1;
    char *bytes = buffer_reserve(kept_buffer(), size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(i % 127);
    struct attempt attempt = attempt_of("");
    attempt.payload = (struct slice){bytes, size};
    struct slice result = blob_slice(run_attempt(attempt)->output);
    assert_mentions(&rig.last, VERDICT_SUCCEEDED, "");
    assert_int_equal(result.size, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)toupper(bytes[i]);
    assert_int_equal(memcmp(result.data, bytes, size), 0);
}

static void wait_a_little(int64_t since_ns, const char *for_what)
{
    if (clock_now_ns() - since_ns > PATIENCE)
        fail_msg("gave up waiting for %s", for_what);
    usleep(2000);
}

void await_file(const char *path)
{
    for (int64_t since_ns = clock_now_ns(); access(path, F_OK) < 0;)
        wait_a_little(since_ns, path);
}

void await_text(const char *path, const char *part)
{
    for (int64_t since_ns = clock_now_ns(); !strstr(file_text(path), part);)
        wait_a_little(since_ns, part);
}

pid_t await_pid(const char *path)
{
    await_text(path, "\n");
    pid_t pid = (pid_t)strtol(file_text(path), NULL, 10);
    assert_true(pid > 1);
    return pid;
}

bool is_alive(pid_t pid)
{
    return kill(pid, 0) == 0;
}

void await_death(pid_t pid)
{
    for (int64_t since_ns = clock_now_ns(); is_alive(pid);)
        wait_a_little(since_ns, "a process to die");
}
