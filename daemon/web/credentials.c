#include "daemon/web/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "daemon/base/containers.h"
#include "daemon/config/file.h"

#define DIGITS "0123456789abcdef"
#define LINK_LIFE (10 * MINUTE)
#define SESSION_IDLE_LIFE (24 * HOUR)
#define MOST_LOGINS 256

static struct secret secret_new(void)
{
    struct secret secret = {0};
    unsigned char random[SECRET_LENGTH];
    if (getentropy(random, sizeof random) < 0)
        abort();
    for (size_t i = 0; i < SECRET_LENGTH; i++)
        secret.text[i] = DIGITS[random[i] % 16];
    return secret;
}

/* Takes as long wherever they differ. */
static bool secret_is(const struct secret *secret, const char *text)
{
    if (!text || strlen(text) != SECRET_LENGTH)
        return false;
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < SECRET_LENGTH; i++)
        difference |= secret->text[i] ^ text[i];
    return difference == 0;
}

static bool sync_folder_of(const char *path)
{
    char *folder = path_folder(path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;
    if (fd >= 0)
        close(fd);
    free(folder);
    return synced;
}

/* The folder is synced, so that no power loss brings back a token that was replaced. */
static bool write_new_token(const char *path, struct secret *token, struct buffer *error)
{
    struct secret fresh = secret_new();
    char *draft = format_string("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool renamed = fd >= 0 && dprintf(fd, "%s\n", fresh.text) == SECRET_LENGTH + 1 &&
                   fsync(fd) == 0 && rename(draft, path) == 0;
    bool written = renamed && sync_folder_of(path);
    if (!written)
        buffer_printf(error, "cannot write the API's token to %s: %m", path);
    if (renamed)
        *token = fresh;
    else if (fd >= 0)
        unlink(draft);
    if (fd >= 0)
        close(fd);
    free(draft);
    return written;
}

/* Returns what is wrong with the file, or NULL. */
static const char *read_token(const char *path, const struct stat *file, struct secret *token)
{
    if (!S_ISREG(file->st_mode) || file->st_uid != geteuid())
        return "it is not a plain file of the daemon's user";
    if (file->st_mode & (S_IRWXG | S_IRWXO))
        return "its mode is wider than 0600, so others may know it";
    struct buffer content = {0};
    int error = file_read(path, &content);
    const char *text = buffer_string(&content);
    bool valid = !error && strspn(text, DIGITS) == SECRET_LENGTH &&
                 (!text[SECRET_LENGTH] || strcmp(text + SECRET_LENGTH, "\n") == 0);
    if (valid)
        memcpy(token->text, text, SECRET_LENGTH);
    buffer_free(&content);
    return valid ? NULL : error ? strerror(-error) : "it does not hold 64 hexadecimal digits";
}

static bool load_token(const char *path, struct secret *token, struct buffer *error)
{
    struct stat file;
    bool exists = lstat(path, &file) == 0;
    if (!exists && errno == ENOENT)
        return write_new_token(path, token, error);
    const char *fault = exists ? read_token(path, &file, token) : strerror(errno);
    if (fault)
        buffer_printf(error, "cannot use the API's token in %s: %s; delete it to get a new one",
                      path, fault);
    return !fault;
}

bool credentials_load(struct credentials *credentials, const char *database, struct buffer *error)
{
    if (credentials->path)
        return true;
    char *path = format_string("%s-token", database);
    if (!load_token(path, &credentials->token, error)) {
        free(path);
        return false;
    }
    credentials->path = path;
    credentials->daemon.uid = geteuid();
    return true;
}

static void drop(struct credentials *credentials, struct login *login)
{
    DL_DELETE(credentials->logins, login);
    free(login->admin.groups);
    free(login);
}

static void drop_all(struct credentials *credentials)
{
    while (credentials->logins)
        drop(credentials, credentials->logins);
}

bool credentials_rotate(struct credentials *credentials, struct buffer *error)
{
    drop_all(credentials);
    return write_new_token(credentials->path, &credentials->token, error);
}

void credentials_free(struct credentials *credentials)
{
    drop_all(credentials);
    free(credentials->path);
}

struct caller caller_copy(const struct caller *caller)
{
    struct caller copy = {.uid = caller->uid, .group_count = caller->group_count};
    if (copy.group_count)
        copy.groups = memcpy(NEW_ARRAY(gid_t, copy.group_count), caller->groups,
                             copy.group_count * sizeof(gid_t));
    return copy;
}

/* The one that would end first goes, so unused links never push out a session in use. */
static void make_room(struct credentials *credentials)
{
    struct login *first_to_end = credentials->logins;
    size_t count = 0;
    for (struct login *each = credentials->logins; each; each = each->next, count++)
        if (each->end_ns < first_to_end->end_ns)
            first_to_end = each;
    if (count >= MOST_LOGINS)
        drop(credentials, first_to_end);
}

const char *credentials_invite(struct credentials *credentials, const struct caller *admin,
                               int64_t now_ns)
{
    make_room(credentials);
    struct login *login = NEW(struct login);
    *login = (struct login){caller_copy(admin), .end_ns = now_ns + LINK_LIFE, .code = secret_new(),
                            .cookie = secret_new(), .key = secret_new()};
    DL_APPEND(credentials->logins, login);
    return login->code.text;
}

/* Using a secret begins or prolongs its session. `field` is the secret's offset in a login. */
static struct login *use(struct credentials *credentials, size_t field, const char *text,
                         int64_t now_ns)
{
    bool begun = field != offsetof(struct login, code);
    for (struct login *each = credentials->logins; each; each = each->next) {
        if (each->begun == begun && now_ns < each->end_ns &&
            secret_is((const struct secret *)((char *)each + field), text)) {
            each->begun = true;
            each->end_ns = now_ns + SESSION_IDLE_LIFE;
            return each;
        }
    }
    return NULL;
}

const struct login *credentials_redeem(struct credentials *credentials, const char *code,
                                       int64_t now_ns)
{
    return use(credentials, offsetof(struct login, code), code, now_ns);
}

const struct caller *credentials_of_bearer(struct credentials *credentials, const char *bearer,
                                           int64_t now_ns)
{
    if (secret_is(&credentials->token, bearer))
        return &credentials->daemon;
    struct login *login = use(credentials, offsetof(struct login, key), bearer, now_ns);
    return login ? &login->admin : NULL;
}

const struct caller *credentials_of_cookie(struct credentials *credentials, const char *cookie,
                                           int64_t now_ns)
{
    struct login *login = use(credentials, offsetof(struct login, cookie), cookie, now_ns);
    return login ? &login->admin : NULL;
}
