/* The command line. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/version.h"
#include "daemon/base/log.h"
#include "daemon/daemon.h"
#include "daemon/handlers/database_lock.h"
#include "daemon/store/migrate.h"

#define EXIT_USAGE 2
#define DEFAULT_CONFIG "/etc/executord/executord.yaml"

static const char usage[] =
    "Usage: executord [-c FILE] [--check | --print] [--log-json]\n"
    "\n"
    "Runs the executors that FILE describes, in the foreground, and logs to standard error.\n"
    "\n"
    "  -c, --config FILE  the config (default " DEFAULT_CONFIG ")\n"
    "      --check        only check it, and exit 0 or 1\n"
    "      --print        only write its resolved settings as JSON\n"
    "      --schema       only write the JSON Schema that every config follows\n"
    "      --migrate DB   only copy the SQLite file DB into the config's PostgreSQL\n"
    "      --log-json     log a JSON object on each line\n"
    "  -h, --help         show this help\n"
    "  -V, --version      show the version\n"
    "\n"
    "Saving FILE, or SIGHUP, reloads it. SIGTERM stops gently, and a second one at once.\n";

enum mode {
    MODE_RUN,
    MODE_CHECK,
    MODE_PRINT,
    MODE_MIGRATE,
};

static int print_and_free(json_t *json)
{
    bool written =
        json_dumpf(json, stdout, JSON_INDENT(2)) == 0 && puts("") >= 0 && fflush(stdout) == 0;
    json_decref(json);
    if (!written)
        perror("executord: cannot write to standard output");
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int migrate(const char *file, const struct config *config)
{
    struct buffer error = {0};
    if (!config->database_url)
        buffer_printf(&error, "the config's `database` is where the tasks go; set it to a "
                              "postgresql:// URL first");
    else if (access(file, R_OK) < 0)
        buffer_printf(&error, "cannot read %s: %m", file);
    else if (database_lock(file, &error) >= 0 &&
             store_migrate(file, config->database_url, stdout, &error) &&
             (fflush(stdout) != 0 || ferror(stdout)))
        buffer_printf(&error, "cannot write the new ids; run this again to list them");
    int status = error.size ? EXIT_FAILURE : EXIT_SUCCESS;
    if (error.size)
        log_error("%s", buffer_string(&error));
    buffer_free(&error);
    return status;
}

static int act(const char *path, enum mode mode, const char *migrated)
{
    struct buffer errors = {0};
    struct config *config = config_load(path, &errors);
    log_mistakes(buffer_string(&errors));
    buffer_free(&errors);
    if (!config)
        return EXIT_FAILURE;
    if (mode == MODE_RUN)
        return daemon_run(path, config);
    int status = EXIT_SUCCESS;
    if (mode == MODE_MIGRATE)
        status = migrate(migrated, config);
    else if (mode == MODE_PRINT)
        status = print_and_free(config_to_json(config));
    else
        printf("The config is valid: %zu executor%s.\n", config->executor_count,
               config->executor_count == 1 ? "" : "s");
    config_free(config);
    return status;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"check", no_argument, NULL, 'k'},
        {"print", no_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {"schema", no_argument, NULL, 's'},
        {"log-json", no_argument, NULL, 'j'},
        {"migrate", required_argument, NULL, 'm'},
        {0},
    };
    const char *path = DEFAULT_CONFIG, *migrated = NULL;
    enum mode mode = MODE_RUN;
    bool log_json = false;
    for (int option; (option = getopt_long(argc, argv, "c:hV", options, NULL)) != -1;) {
        switch (option) {
        case 'c':
            path = optarg;
            break;
        case 'k':
            mode = MAX(mode, MODE_CHECK);
            break;
        case 'p':
            mode = MODE_PRINT;
            break;
        case 'm':
            migrated = optarg;
            break;
        case 'j':
            log_json = true;
            break;
        case 's':
            return print_and_free(config_schema());
        case 'h':
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        case 'V':
            puts("executord " EXECUTORD_VERSION);
            return EXIT_SUCCESS;
        default:
            fputs("Try 'executord --help'.\n", stderr);
            return EXIT_USAGE;
        }
    }
    log_set_up(log_json);
    if (optind == argc)
        return act(path, migrated && mode == MODE_RUN ? MODE_MIGRATE : mode, migrated);
    fputs("executord takes no arguments; name the config with -c FILE\n", stderr);
    return EXIT_USAGE;
}
