/* Findings about one pool, in plain words. Pure. */
#pragma once

#include "daemon/observe/symptoms.h"

#define MOST_FINDINGS 16

enum severity {
    SEVERITY_CRITICAL, /* tasks are being lost or refused, or none can run */
    SEVERITY_WARNING,
    SEVERITY_INFO,
    SEVERITIES
};

struct finding {
    const char *kind;
    enum severity severity;
    const char *summary;
    char *evidence, *advice;
    char *command; /* or NULL */
};

struct diagnosis {
    struct symptoms symptoms;
    size_t count;
    struct finding findings[MOST_FINDINGS];
};

void diagnose(const struct patient *patient, struct diagnosis *diagnosis);
void diagnosis_clear(struct diagnosis *diagnosis);
