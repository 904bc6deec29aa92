/* Creates and migrates the schema. Hosts that start together take turns. */
#include "daemon/base/log.h"
#include "daemon/store/postgres/link.h"

/* Entry N takes format N to N + 1. */
static const char *const migrations[] = {
#include "postgresql_migrations.inc"
};

#define OLDEST_SERVER 140000

/* The server's own complaints do not name the right, and it hides a schema that lacks USAGE. */
static void check_rights(struct link *link)
{
    struct fields lacking = link_ask(
        link,
        "WITH ours AS (SELECT oid, nspowner FROM pg_namespace WHERE nspname = 'executord'),"
        " parts AS (SELECT c.* FROM pg_class c, ours WHERE relnamespace = ours.oid)"
        " SELECT format('the role %I lacks %s', current_user, what) FROM ("
        "  SELECT 1, format('CREATE on the database %I, which it needs to create the schema"
        " executord; grant that, or run CREATE SCHEMA executord AUTHORIZATION %I',"
        "   current_database(), current_user)"
        "  WHERE NOT EXISTS (SELECT FROM ours)"
        "   AND NOT has_database_privilege(current_database(), 'CREATE')"
        "  UNION ALL SELECT 2, format('%s on the schema executord; connect as its owner %s',"
        "   needed, nspowner::regrole)"
        "  FROM ours, unnest('{USAGE,CREATE}'::text[]) needed"
        "  WHERE NOT has_schema_privilege(oid, needed)"
        "   AND (needed = 'USAGE' OR NOT EXISTS (SELECT FROM parts))"
        "  UNION ALL SELECT 3, format('%s on executord.%I; connect as its owner %s',"
        "   needed, relname, relowner::regrole)"
        "  FROM parts, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) needed"
        "  WHERE relkind = 'r' AND NOT has_table_privilege(oid, needed)"
        " ) AS lacks (place, what) ORDER BY place, what DESC LIMIT 1",
        NULL);
    if (PQntuples(lacking.result) > 0)
        link_fail(link, "%s", next_text(&lacking));
}

static int64_t stored_format(struct link *link)
{
    struct fields table = link_ask(link,
                                   "SELECT count(*) FROM pg_tables WHERE schemaname = 'executord'"
                                   " AND tablename = 'format'",
                                   NULL);
    if (!next_number(&table))
        return 0;
    struct fields format = link_ask(link, "SELECT version FROM format", NULL);
    return next_number(&format);
}

/* A script is one transaction. */
static void migrate_from(struct link *link, size_t format)
{
    struct buffer script = {0};
    if (format == 0)
        buffer_append_string(&script, "DO $$ BEGIN IF to_regnamespace('executord') IS NULL THEN"
                                      " CREATE SCHEMA executord; END IF; END $$;"
                                      "CREATE TABLE format AS SELECT 0::bigint AS version;");
    for (size_t i = format; i < COUNT_OF(migrations); i++)
        buffer_append_string(&script, migrations[i]);
    buffer_printf(&script, "UPDATE format SET version = %zu", COUNT_OF(migrations));
    if (link_script(link, buffer_string(&script)) && format == 0)
        log_info("created the schema executord in the database %s", PQdb(link->connection));
    buffer_free(&script);
}

/* The timeout keeps a host that freezes here from holding the others up for ever. */
static size_t migrate_in_turn(struct link *link)
{
    link_script(link, "SET idle_session_timeout = '10s';"
                      "SELECT pg_advisory_lock(hashtext('executord format'), 0)");
    size_t format = stored_format(link);
    if (format < COUNT_OF(migrations))
        migrate_from(link, format);
    link_script(link, "SELECT pg_advisory_unlock_all(); SET idle_session_timeout = 0");
    return format;
}

bool link_connect_and_migrate(struct link *link)
{
    if (link_connect(link) && PQserverVersion(link->connection) < OLDEST_SERVER)
        link_fail(link, "it needs PostgreSQL 14 or later");
    check_rights(link);
    size_t format = stored_format(link);
    if (format < COUNT_OF(migrations))
        format = migrate_in_turn(link);
    if (format > COUNT_OF(migrations))
        link_fail(link, "it has format %zu, and this executord knows only up to %zu; upgrade it",
                  format, COUNT_OF(migrations));
    struct fields types = link_ask(
        link, "SELECT 'tasks'::regtype::oid::bigint, 'outcome'::regtype::oid::bigint", NULL);
    link->task_type = (Oid)next_number(&types);
    link->outcome_type = (Oid)next_number(&types);
    return !link->failure;
}
