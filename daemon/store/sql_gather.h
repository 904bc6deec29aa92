/* SQLite writes each frame of its log with two system calls. This VFS joins a commit's frames into
 * one write, just before their sync, and lengthens the log in large steps. */
#pragma once

/* Registers it, in front of the default VFS, and returns its name. Only for connections that sync
 * every commit: other connections do not see what has not been synced. */
const char *gathering_vfs(void);
