#include "daemon/store/sql_format.h"

const char *const sql_migrations[] = {
#include "migrations.inc"
    NULL,
};
