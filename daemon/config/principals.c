#include "daemon/config/principals.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

#include "common/resp.h"

#define NO_ID ((id_t)-1)

/* Returns 0 or an errno, and leaves *id alone if there is no such account. */
static int ask_system(const char *name, bool group, size_t room, id_t *id)
{
    char *space = must(malloc(room));
    struct passwd user_record, *user = NULL;
    struct group group_record, *found = NULL;
    int error = group ? getgrnam_r(name, &group_record, space, room, &found)
                      : getpwnam_r(name, &user_record, space, room, &user);
    if (found || user)
        *id = found ? found->gr_gid : user->pw_uid;
    free(space);
    return error;
}

static id_t look_up(const char *name, bool group)
{
    int64_t number;
    if (resp_parse_integer(slice_of(name), &number))
        return number >= 0 && number < NO_ID ? (id_t)number : NO_ID;
    id_t id = NO_ID;
    for (size_t room = 4 * KIB; ask_system(name, group, room, &id) == ERANGE;)
        room *= 2;
    return id;
}

static id_t read_id(struct loader *loader, const struct node *node, bool group)
{
    const char *name = node->text + (*node->text == '@');
    char *key = format_string("%s%s", group ? "@" : "", name);
    id_t *id = names_get(loader->accounts, key);
    if (!id) {
        id = NEW(id_t);
        *id = look_up(name, group);
        names_put(&loader->accounts, key, id);
    }
    free(key);
    if (*id == NO_ID)
        REPORT(loader, node, "there is no %s \"%.60s\"; create it, or give its number%s",
               group ? "group" : "user", name, group ? "" : " (a group is written \"@name\")");
    return *id;
}

struct principals read_principals(struct loader *loader, const struct entry *entry)
{
    struct entry *items = read_items(loader, entry);
    size_t count = 0;
    while (items[count].value)
        count++;
    struct principals principals = {
        .stated = entry, .users = NEW_ARRAY(uid_t, count), .groups = NEW_ARRAY(gid_t, count)};
    for (const struct entry *item = items; item->value; item++) {
        if (*item->value->text == '@')
            principals.groups[principals.group_count++] = read_id(loader, item->value, true);
        else
            principals.users[principals.user_count++] = read_id(loader, item->value, false);
    }
    free(items);
    return principals;
}

gid_t read_group_id(struct loader *loader, const struct entry *entry)
{
    return read_text(loader, entry) ? read_id(loader, entry->value, true) : NO_ID;
}
