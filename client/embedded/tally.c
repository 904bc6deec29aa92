#include "client/embedded/tally.h"

static const size_t figure_offsets[TALLY_COUNTS] = {
    [TALLY_SUCCEEDED] = offsetof(struct figures, succeeded),
    [TALLY_FAILED] = offsetof(struct figures, failed),
    [TALLY_CANCELLED] = offsetof(struct figures, cancelled),
    [TALLY_DISCARDED] = offsetof(struct figures, discarded),
    [TALLY_EXPIRED] = offsetof(struct figures, expired),
    [TALLY_BYPASSED] = offsetof(struct figures, submitted),
    [TALLY_REJECTED_CAPACITY] = offsetof(struct figures, rejected_capacity),
    [TALLY_REJECTED_SHUTDOWN] = offsetof(struct figures, rejected_shutdown),
    [TALLY_CALLER_RUNS] = offsetof(struct figures, caller_runs),
    [TALLY_DEADLOCKS] = offsetof(struct figures, deadlocks),
};

void tally_time(struct tally *tally, struct histogram *histogram, int64_t ns, uint32_t weight)
{
    pthread_mutex_lock(&tally->lock);
    histogram_record(histogram, ns, weight);
    pthread_mutex_unlock(&tally->lock);
}

void tally_merge(struct tally *total, const struct tally *part)
{
    for (size_t i = 0; i < TALLY_COUNTS; i++)
        total->counts[i] += part->counts[i];
    pthread_mutex_lock(&total->lock);
    histogram_add(&total->queue_wait, &part->queue_wait);
    histogram_add(&total->run_time, &part->run_time);
    pthread_mutex_unlock(&total->lock);
}

void tally_add_to_figures(struct tally *tally, struct figures *figures)
{
    for (size_t i = 0; i < TALLY_COUNTS; i++)
        *(uint64_t *)((char *)figures + figure_offsets[i]) += tally->counts[i];
    pthread_mutex_lock(&tally->lock);
    histogram_add(&figures->queue_wait, &tally->queue_wait);
    histogram_add(&figures->run_time, &tally->run_time);
    pthread_mutex_unlock(&tally->lock);
}
