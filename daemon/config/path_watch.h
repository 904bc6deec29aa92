/* inotify on a file and on the folders in which its path can come to mean another file: its own,
 * and each that holds a symlink on the way. Folders are watched only for names that come and go,
 * so writes to their other files, such as a database, wake nobody. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MOST_SYMLINKS 40 /* as in the kernel */

struct watch_set {
    int descriptors[MOST_SYMLINKS + 2];
    size_t count;
};

struct path_watch {
    int fd;   /* readable when there are events; negative if inotify is not to be had */
    int file; /* the file's own watch, or negative */
    struct watch_set watches;
    bool being_written; /* the file was written to, and not closed since */
};

void path_watch_open(struct path_watch *watch);
void path_watch_close(struct path_watch *watch);
/* Takes in the events, then moves the watches to where the absolute path now leads. Returns
 * whether the file was written to or closed. */
bool path_watch_update(struct path_watch *watch, const char *path);
