/* The life of a worker's process: start, handshake, wear and end. */
#pragma once

#include "daemon/handlers/process.h"

enum worker_phase {
    WORKER_ABSENT,
    WORKER_STARTING,
    WORKER_READY,
    WORKER_RETIRING, /* it has been sent end of file */
};

struct worker {
    enum worker_phase phase;
    int64_t phase_ends_ns; /* while starting or retiring */
    struct process process;
    int tasks, replies; /* our ends of its descriptors 3 and 4 */
    struct relay_stream *log;
    size_t greeting_read;
    size_t unread_at_end; /* bytes left in `tasks`; like the exit status, known after its end */

    uint64_t tasks_done;
    uint64_t task_limit, memory_limit; /* with jitter; 0: none */
    int memory_file;                   /* its statm, if there is a limit */
};

/* Starts one if need be, and waits for READY. Returns false with the reason in `error`. If the
 * runner's attempt is cut off meanwhile, the worker goes on starting for the next one. */
bool worker_make_ready(struct worker *worker, struct runner *runner, struct buffer *error);
/* Call after each reply. */
bool worker_count_task_and_check_wear(struct worker *worker);
/* Sends end of file, and does not wait. */
void worker_retire(struct worker *worker, const struct runner *runner);
/* For one that has closed its pipe: gives it a moment, so that its own exit status is known. */
void worker_await_death(struct worker *worker, struct runner *runner);
/* Returns when its group is gone. A retiring one first gets the rest of its time. */
void worker_end(struct worker *worker, struct runner *runner);
