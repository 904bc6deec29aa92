/* A SQLite VFS in front of the real one. It counts writes and syncs, makes them fail, and knows
 * what each file would hold after a power loss. It leaves the real syncs out, to be quick. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum shim_fault {
    SHIM_NONE,
    SHIM_FAIL_ONCE,  /* one write or sync gives an I/O error */
    SHIM_FAIL,       /* all do, from then on */
    SHIM_FULL,       /* writes find the disk full, from then on */
    SHIM_POWER_LOSS, /* like SHIM_FAIL, and nothing else reaches the disk either */
};

/* Installs the shim, ends any fault and forgets every file. For when no database is open. */
void shim_reset(void);
/* Lets `after` more writes and syncs pass, then starts the fault. */
void shim_set_fault(enum shim_fault fault, int after);
bool shim_fault_struck(void);
/* A write finds the disk full if it brings the bytes since the last sync or failure above this. */
void shim_limit_unsynced(long bytes);

/* Tracks the files that are created from now on. */
void shim_track_files(void);
/* Rewrites the tracked files as what was synced. With a seed, some unsynced writes survive too.
 * For when no database is open. */
void shim_restore_after_power_loss(unsigned *seed);

/* Keeps new connections at synchronous=NORMAL; with `hidden`, they still report FULL. */
void shim_force_synchronous_normal(bool hidden);

long shim_syncs(void);
/* The work that SQLite has done so far, in instructions of its virtual machine. */
long shim_steps(void);
