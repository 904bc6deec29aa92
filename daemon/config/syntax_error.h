/* Puts libyaml's errors in terms of what to change. */
#pragma once

#include <yaml.h>

#include "daemon/config/problems.h"

static inline struct position position_of_mark(yaml_mark_t mark)
{
    return (struct position){mark.line + 1, mark.column + 1};
}

/* `text` is what the parser was given. */
void syntax_error_report(const yaml_parser_t *parser, struct slice text, struct problems *problems);
