/* migrate. The daemon's program does the work, since it has the databases' libraries. */
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/report.h"
#include "daemon/base/memory.h"

int command_migrate(const struct invocation *run)
{
    const char *config = run->arguments.text[OPTION_CONFIG];
    char self[PATH_MAX] = "";
    const char *slash =
        readlink("/proc/self/exe", self, sizeof self - 1) > 0 ? strrchr(self, '/') : NULL;
    char *program = format_string("%.*sexecutord", slash ? (int)(slash + 1 - self) : 0, self);
    execl(program, program, "--migrate", word_at(run, 0), config ? "-c" : NULL, config, NULL);
    report("cannot run %s: %s", program, strerror(errno));
    free(program);
    return EXIT_FAILED;
}
