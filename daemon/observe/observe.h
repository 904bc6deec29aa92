/* What the rest of the daemon sees of monitoring. Loop thread only. */
#pragma once

#include "daemon/registry/registry.h"

struct executor;
struct instance;

/* Once the first config is in force. */
struct observer *observer_new(struct registry *registry);
/* Before the executors are freed. */
void observer_free(struct observer *observer);

/* Something has happened to it. It is sampled every second until it is at rest again. */
void observe_executor(struct executor *executor);
void observe_report(struct instance *instance);
void observe_departure(struct instance *instance);
/* After a config has been put in force or refused. */
void observe_config(struct observer *observer);

/* Since when the oldest of a backlog that does not fit in memory has been ready, as of the last
 * sample; or NEVER. */
int64_t observed_oldest_stored_ns(const struct executor *executor);

/* These add the rates, and the durations of the last minute, to a status. */
void executor_put_recent(json_t *object, const struct executor *executor);
void instance_put_recent(json_t *object, const struct instance *instance);

/* The requests. NULL data for `name` means every executor that the caller may use. */
void observe_metrics(struct registry *registry, struct request *request);
void observe_series(struct registry *registry, struct request *request, struct slice name);
void observe_doctor(struct registry *registry, struct request *request, struct slice name);
void observe_running(struct registry *registry, struct request *request, struct slice name);
