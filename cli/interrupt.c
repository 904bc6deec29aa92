#include "cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

#include "common/macros.h"

static atomic_bool seen;

static void note(UNUSED int number)
{
    seen = true;
}

void interrupt_catch(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        if (numbers[i] == SIGHUP && action.sa_handler == SIG_IGN) /* under nohup */
            continue;
        action = (struct sigaction){.sa_handler = note, .sa_flags = SA_RESETHAND | SA_RESTART};
        sigaction(numbers[i], &action, NULL);
    }
}

bool interrupted(void)
{
    return seen;
}
