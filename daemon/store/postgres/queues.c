/* Queues, and their counts over all hosts, which every batch reads as its last statement. */
#include "daemon/store/postgres/postgres.h"

/* In the table `counts`, beside the states. */
#define KIND_HELD_KEY 9
#define KIND_UNIQUE_KEY 10

struct store_queue *queue_named(void *self, const char *name)
{
    struct postgres *db = self;
    struct shared_queue *queue;
    pthread_mutex_lock(&db->queues_lock);
    HASH_FIND_STR(db->queues, name, queue);
    if (!queue) {
        queue = NEW(struct shared_queue);
        queue->public.name = must(strdup(name));
        HASH_ADD_KEYPTR(hh, db->queues, queue->public.name, strlen(name), queue);
    }
    pthread_mutex_unlock(&db->queues_lock);
    return &queue->public;
}

void queue_free(struct store_queue *queue)
{
    free((char *)queue->name);
    free(shared_queue_of(queue));
}

struct store_counts *counts_expected(const struct postgres *db, struct store_queue *queue)
{
    struct shared_queue *shared = shared_queue_of(queue);
    if (shared->expected_in != db->tries)
        shared->expected = shared->read;
    shared->expected_in = db->tries;
    return &shared->expected;
}

size_t counts_send(struct postgres *db)
{
    return link_send(&db->link,
                     "SELECT queue, kind, sum(tasks)::bigint, sum(bytes)::bigint FROM counts"
                     " GROUP BY queue, kind ORDER BY queue, kind",
                     NULL);
}

static void add_kind(struct store_counts *counts, struct fields *fields)
{
    int64_t kind = next_number(fields);
    uint64_t tasks = next_number(fields), bytes = next_number(fields);
    bool kept = kind > TASK_FAILED && kind < TASK_STATES;
    counts->ready += kind == TASK_QUEUED ? tasks : 0;
    counts->delayed += kind == TASK_DELAYED ? tasks : 0;
    counts->behind_key += kind == BEHIND_KEY ? tasks : 0;
    counts->failed += kind == TASK_FAILED || kind == KIND_HELD_KEY ? tasks : 0;
    counts->held_keys += kind == KIND_HELD_KEY ? tasks : 0;
    counts->unique_keys += kind == KIND_UNIQUE_KEY ? tasks : 0;
    counts->kept += kept ? tasks : 0;
    *(kept ? &counts->kept_bytes : &counts->backlog_bytes) += bytes;
}

void counts_take(struct postgres *db, const PGresult *result)
{
    for (int row = 0, rows = PQntuples(result); row < rows;) {
        const char *name = PQgetvalue(result, row, 0);
        struct counts_change change = {.queue = queue_named(db, name)};
        for (; row < rows && strcmp(PQgetvalue(result, row, 0), name) == 0; row++)
            add_kind(&change.counts, &(struct fields){result, row, 1});
        struct shared_queue *queue = shared_queue_of(change.queue);
        if (!queue->reported || memcmp(&queue->read, &change.counts, sizeof queue->read) != 0)
            push(&db->batch->changes, &change, sizeof change);
        queue->read = change.counts;
        queue->reported = true;
    }
}
