/* DOCTOR: gathers each pool's facts for the diagnosis, and puts the findings together. */
#include <math.h>

#include "daemon/observe/diagnosis.h"
#include "daemon/observe/observer.h"
#include "daemon/observe/runnable.h"
#include "daemon/registry/resources.h"

/* Each costs a few reads of /proc. */
#define MOST_PROBES_PER_POOL 16
#define MOST_PROBES 256

struct report {
    struct registry *registry;
    const struct caller *caller;
    struct buffer busy; /* of struct busy: the hosted threads, by executor */
    json_t *findings[SEVERITIES];
    json_t *estimates;
    unsigned probes;
};

struct examination {
    struct report *report;
    struct patient patient;
    struct buffer runs; /* of int64_t */
    int64_t longest_ns;
    unsigned probed, runnable;
};

struct flow {
    double waiting, capacity, arrivals;
};

/* An executor's share of the report. Instances that have the same kind of finding share one. */
struct chart {
    const struct executor *executor;
    json_t *by_kind;
    struct flow total, slowest;
    const struct instance *slowest_instance; /* or NULL */
    double drain_s;
};

static void examine_thread(void *context, const struct busy *busy)
{
    struct examination *examination = context;
    struct patient *patient = &examination->patient;
    if (patient->levels.active >= crowd_for(patient->cpus) &&
        examination->probed < MOST_PROBES_PER_POOL && examination->report->probes < MOST_PROBES) {
        examination->report->probes++;
        examination->probed++;
        examination->runnable += busy->instance || !busy->process
                                     ? thread_is_runnable(busy->process, busy->thread)
                                     : family_is_runnable(busy->process);
    }
    if (busy->waits_for_task)
        return;
    buffer_append(&examination->runs, &busy->run_ns, sizeof busy->run_ns);
    if (busy->run_ns >= examination->longest_ns) {
        examination->longest_ns = busy->run_ns;
        patient->longest_task = busy->task;
        patient->longest_thread = busy->thread;
    }
}

static void note_if_hosted(void *context, const struct busy *busy)
{
    if (!busy->instance)
        buffer_append(context, busy, sizeof *busy);
}

static int by_executor(const void *a, const void *b)
{
    const struct busy *first = a, *second = b;
    return strcmp(first->executor->name, second->executor->name);
}

/* One pass over the threads serves every executor. */
static void gather_hosted_threads(struct report *report, const struct executor *only)
{
    struct buffer *busy = &report->busy;
    busy_each(report->registry, only, note_if_hosted, busy);
    if (busy->failed)
        out_of_memory();
    if (busy->size)
        qsort(busy->data, busy->size / sizeof(struct busy), sizeof(struct busy), by_executor);
}

static void examine_hosted_threads(struct examination *examination, const struct executor *executor)
{
    const struct busy *all = (const struct busy *)examination->report->busy.data;
    size_t count = examination->report->busy.size / sizeof *all;
    struct busy key = {.executor = (struct executor *)executor};
    const struct busy *each = count ? bsearch(&key, all, count, sizeof *all, by_executor) : NULL;
    if (!each)
        return;
    while (each > all && each[-1].executor == executor)
        each--;
    for (; each < all + count && each->executor == executor; each++)
        examine_thread(examination, each);
}

static json_t *finding_json(const char *executor, const struct finding *finding)
{
    static const char *const severities[] = {"critical", "warning", "info"};
    const struct json_field fields[] = {
        {"executor", json_text_or_null(executor)},
        {"kind", json_string(finding->kind)},
        {"severity", json_string(severities[finding->severity])},
        {"summary", json_text_or_null(finding->summary)},
        {"evidence", json_text_or_null(finding->evidence)},
        {"advice", json_text_or_null(finding->advice)},
        {"command", json_text_or_null(finding->command)},
        {"instances", json_array()},
    };
    return json_of_fields(fields, COUNT_OF(fields));
}

static void add_finding(struct report *report, struct chart *chart, const struct finding *finding,
                        const struct instance *instance)
{
    json_t *json = json_object_get(chart->by_kind, finding->kind);
    if (!json) {
        json = finding_json(chart->executor->name, finding);
        json_object_set(chart->by_kind, finding->kind, json);
        json_array_append_new(report->findings[finding->severity], json);
        if (instance)
            json_object_set_new(json, "evidence",
                                json_sprintf("Instance %s: %s", instance->name, finding->evidence));
    }
    if (instance)
        json_array_append_new(json_object_get(json, "instances"), json_string(instance->name));
}

static void add_flow(struct chart *chart, double waiting, const struct symptoms *symptoms,
                     const struct instance *instance)
{
    chart->total.waiting += waiting;
    chart->total.capacity += symptoms->capacity;
    chart->total.arrivals += symptoms->arrivals;
    if (symptoms->drain_s <= chart->drain_s)
        return;
    chart->drain_s = symptoms->drain_s;
    chart->slowest = (struct flow){waiting, symptoms->capacity, symptoms->arrivals};
    chart->slowest_instance = instance;
}

static void conclude(struct examination *examination, struct chart *chart,
                     const struct instance *instance)
{
    struct patient *patient = &examination->patient;
    patient->runs_ns = (const int64_t *)examination->runs.data;
    patient->run_count = examination->runs.size / sizeof(int64_t);
    patient->runnable =
        (uint64_t)patient->levels.active * examination->runnable / MAX(examination->probed, 1);
    struct diagnosis diagnosis;
    diagnose(patient, &diagnosis);
    for (size_t i = 0; i < diagnosis.count; i++)
        add_finding(examination->report, chart, &diagnosis.findings[i], instance);
    add_flow(chart, patient->levels.waiting, &diagnosis.symptoms, instance);
    diagnosis_clear(&diagnosis);
    buffer_free(&examination->runs);
}

static struct patient patient_of(const struct executor *executor, const struct sizing *sizing)
{
    const struct registry *registry = executor->registry;
    const struct executor_config *config = executor->config;
    struct pending pending = sizing_pending(sizing);
    struct patient patient = {
        .name = executor->name,
        .embedded = config && !executor_is_hosted(executor),
        .cpu_type = config && config->type && strcmp(config->type, "cpu") == 0,
        .cpus = registry->config->cpus,
        .settings = &executor->settings,
        .second = observer_second(registry->observer),
    };
    if (pending.until_ns != NEVER) {
        patient.pending.reason = pending.reason;
        patient.pending.core = pending.target.core;
        patient.pending.max = pending.target.max;
        patient.pending.in_ns = MAX(pending.until_ns - loop_now(registry->loop), 0);
    }
    return patient;
}

static void note_scarcest_resource(struct patient *patient, const struct executor *executor)
{
    for (struct resource **each = executor->uses; *each; each++) {
        uint32_t limit = resource_limit(*each);
        uint32_t room = limit - MIN(limit, (*each)->in_use);
        if (patient->resource.name && room >= patient->resource.room)
            continue;
        patient->resource.name = (*each)->name;
        patient->resource.limit = limit;
        patient->resource.configured = (*each)->configured;
        patient->resource.room = room;
    }
}

static void examine_whole(struct report *report, struct chart *chart)
{
    const struct executor *executor = chart->executor;
    struct examination examination = {report, .patient = patient_of(executor, &executor->sizing)};
    struct patient *patient = &examination.patient;
    struct figures figures;
    executor_figures(executor, &figures);
    patient->figures = &figures;
    patient->levels = executor_levels(executor, &figures);
    patient->trace = executor_trace(executor);
    patient->deadline_ns = executor->counters.latest_deadline_ms * MILLISECOND;
    patient->held_keys = executor->queue->counts.held_keys;
    patient->behind_key = executor->queue->counts.behind_key + executor->behind_key_count;
    patient->removed = !executor->config;
    patient->paused = executor->pause.active;
    patient->breaker_open = executor->breaker.open;
    patient->outage = executor->outage.open ? executor->outage_reason->data : NULL;
    char *failing = failing_describe(executor, report->caller);
    patient->failing = failing;
    note_scarcest_resource(patient, executor);
    examine_hosted_threads(&examination, executor);
    conclude(&examination, chart, NULL);
    free(failing);
}

static void examine_instance(struct report *report, struct chart *chart,
                             const struct instance *instance)
{
    struct examination examination = {report,
                                      .patient = patient_of(chart->executor, &instance->sizing)};
    struct patient *patient = &examination.patient;
    struct settings settings = settings_layer_resolve(&instance->layer, instance->cpus, false);
    patient->settings = &settings;
    patient->cpus = instance->cpus;
    patient->figures = &instance->figures;
    patient->levels = instance_levels(instance);
    patient->trace = instance_trace(instance);
    busy_each_of_instance(instance, examine_thread, &examination);
    conclude(&examination, chart, instance);
}

static json_t *flow_json(const char *label, const char *name, struct flow flow)
{
    const struct json_field fields[] = {
        {label, json_text_or_null(name)},
        {"waiting", json_count((uint64_t)flow.waiting)},
        {"capacity_per_s", json_real(round(flow.capacity * 1000) / 1000)},
        {"arrivals_per_s", json_real(round(flow.arrivals * 1000) / 1000)},
    };
    return json_of_fields(fields, COUNT_OF(fields));
}

static json_t *estimate_json(const struct chart *chart)
{
    double drain_ms = ceil(chart->drain_s * 1000);
    const struct instance *slowest = chart->slowest_instance;
    json_t *json = flow_json("executor", chart->executor->name, chart->total);
    json_object_set_new(json, "drain_ms",
                        drain_ms < 0x1p53 ? json_count((uint64_t)drain_ms) : json_null());
    json_object_set_new(json, "slowest",
                        slowest ? flow_json("instance", slowest->name, chart->slowest)
                                : json_null());
    return json;
}

static void examine(struct report *report, const struct executor *executor)
{
    struct chart chart = {executor, .by_kind = json_object()};
    if (!executor->instances)
        examine_whole(report, &chart);
    for (const struct instance *each = executor->instances; each; each = each->next)
        examine_instance(report, &chart, each);
    json_array_append_new(report->estimates, estimate_json(&chart));
    json_decref(chart.by_kind);
}

static void examine_daemon(struct report *report)
{
    const struct finding findings[] = {
        {"store_failing", SEVERITY_CRITICAL, "The database cannot be written",
         (char *)store_trouble(report->registry->store),
         .advice = report->registry->fleet
                       ? "Check PostgreSQL and the way to it. The daemon reconnects by itself."
                       : "Free some space, or mend the disk. The daemon then goes on by itself."},
        {"config_not_in_force", SEVERITY_WARNING, "The config file on disk is not in force",
         (char *)registry_config_error(report->registry, report->caller),
         "Correct the file. The previous config stays until then, and a restart may fail.",
         "executorctl reload"},
    };
    for (const struct finding *each = findings; each < findings + COUNT_OF(findings); each++)
        if (each->evidence)
            json_array_append_new(report->findings[each->severity], finding_json(NULL, each));
}

void observe_doctor(struct registry *registry, struct request *request, struct slice name)
{
    const struct executor *only = name.data ? executor_for_request(registry, request, name) : NULL;
    if (name.data && !only)
        return;
    struct report report = {registry, request->caller, .estimates = json_array()};
    gather_hosted_threads(&report, only);
    for (size_t i = 0; i < SEVERITIES; i++)
        report.findings[i] = json_array();
    examine_daemon(&report);
    for (const struct executor *each = registry->executors; each; each = each->hh.next)
        if (only ? each == only : executor_is_shown_to(each, request->caller))
            examine(&report, each);
    buffer_free(&report.busy);
    for (size_t i = 1; i < SEVERITIES; i++) {
        json_array_extend(report.findings[0], report.findings[i]);
        json_decref(report.findings[i]);
    }
    answer_json(request,
                json_pack("{soso}", "findings", report.findings[0], "estimates", report.estimates));
}
