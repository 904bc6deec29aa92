/* mk/fuzz.mk links these in place of the calls through which an input could reach the machine. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>

#include "daemon/config/file.h"
#include "tests/fuzz/fuzz.h"

struct slice named_file = {"", 0};

int read_no_file(const char *path, struct buffer *content) __asm__("__wrap_file_read");
int find_no_user(const char *name, struct passwd *record, char *space, size_t room,
                 struct passwd **found) __asm__("__wrap_getpwnam_r");
int find_no_group(const char *name, struct group *record, char *space, size_t room,
                  struct group **found) __asm__("__wrap_getgrnam_r");

int read_no_file(const char *path, struct buffer *content)
{
    if (strstr(path, "missing"))
        return -ENOENT;
    buffer_append(content, named_file.data, named_file.size);
    return 0;
}

/* A look-up might ask a directory service. Numbers still name users and groups. */
int find_no_user(UNUSED const char *name, UNUSED struct passwd *record, UNUSED char *space,
                 UNUSED size_t room, struct passwd **found)
{
    *found = NULL;
    return 0;
}

int find_no_group(UNUSED const char *name, UNUSED struct group *record, UNUSED char *space,
                  UNUSED size_t room, struct group **found)
{
    *found = NULL;
    return 0;
}
