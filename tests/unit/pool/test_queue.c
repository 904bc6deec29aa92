/* The queue against a search through every task. */
#include "tests/unit/pool/rig.h"

#include "pool/queue.h"

#include <stdlib.h>

#define TASKS 200
#define STEPS 10000

struct model {
    struct pool_queue queue;
    struct pool_task tasks[TASKS];
    int arrival[TASKS]; /* 0 unless it is queued */
};

static bool runs_before(const struct model *model, enum pool_order order, int a, int b)
{
    const struct pool_task *x = &model->tasks[a], *y = &model->tasks[b];
    if (x->urgent || y->urgent)
        return x->urgent && (!y->urgent || model->arrival[a] < model->arrival[b]);
    bool higher = x->rank.priority != y->rank.priority ? x->rank.priority > y->rank.priority
                                                       : x->rank.sequence < y->rank.sequence;
    bool before = higher != (order == POOL_LIFO);
    assert_int_equal(pool_rank_precedes(order, x->rank, y->rank), before);
    return before;
}

static bool is_older(const struct model *model, int a, int b)
{
    int64_t gap = model->tasks[b].ready_ns - model->tasks[a].ready_ns;
    return gap ? gap > 0 : model->arrival[a] < model->arrival[b];
}

static struct pool_task *task_at(struct model *model, int index)
{
    return index < 0 ? NULL : &model->tasks[index];
}

static void check_ends(struct model *model, enum pool_order order)
{
    int first = -1, last_stored = -1, evictable = -1;
    int64_t oldest_ns = NEVER;
    for (int i = 0; i < TASKS; i++) {
        const struct pool_task *task = &model->tasks[i];
        if (!model->arrival[i])
            continue;
        oldest_ns = MIN(oldest_ns, task->ready_ns);
        if (first < 0 || runs_before(model, order, i, first))
            first = i;
        if (task->stored && (last_stored < 0 || runs_before(model, order, last_stored, i)))
            last_stored = i;
        if (!task->stored && !task->urgent && (evictable < 0 || is_older(model, i, evictable)))
            evictable = i;
    }
    assert_ptr_equal(pool_queue_first(&model->queue, order), task_at(model, first));
    assert_ptr_equal(pool_queue_last_stored(&model->queue, order), task_at(model, last_stored));
    assert_ptr_equal(pool_queue_oldest_evictable(&model->queue), task_at(model, evictable));
    assert_int_equal(pool_queue_oldest_ready_ns(&model->queue), oldest_ns);
}

static void toggle(struct model *model, int index, int step, unsigned *seed)
{
    struct pool_task *task = &model->tasks[index];
    if (model->arrival[index]) {
        pool_queue_remove(&model->queue, task);
        model->arrival[index] = 0;
        return;
    }
    task->rank.priority = rand_r(seed) % 3 - 1;
    task->rank.sequence = (uint64_t)(step + rand_r(seed) % 50) * TASKS + index;
    task->ready_ns = step + rand_r(seed) % 50;
    task->stored = rand_r(seed) % 2;
    task->urgent = rand_r(seed) % 20 == 0;
    pool_queue_add(&model->queue, task);
    model->arrival[index] = step;
}

static void random_use_agrees_with_the_model(UNUSED void **state)
{
    static struct model model;
    unsigned seed = test_seed();
    for (int step = 1; step <= STEPS; step++) {
        enum pool_order order = rand_r(&seed) % 3;
        struct pool_task *head = pool_queue_first(&model.queue, order);
        bool take_head = head && rand_r(&seed) % 3 == 0;
        toggle(&model, take_head ? (int)(head - model.tasks) : rand_r(&seed) % TASKS, step, &seed);
        check_ends(&model, order);
    }
}

static void tasks_that_arrive_in_order_never_enter_a_tree(UNUSED void **state)
{
    static struct model model;
    for (int i = 0; i < TASKS; i++) {
        struct pool_task *task = &model.tasks[i];
        task->rank.sequence = i + 1;
        task->ready_ns = i % 3 ? i : 0;
        task->stored = i % 2;
        pool_queue_add(&model.queue, task);
        assert_int_equal(task->in_line, !task->stored);
        assert_false(task->by_rank.in_tree || task->by_age.in_tree);
    }
}

static void equal_ranks_all_come_out(UNUSED void **state)
{
    static struct model model;
    for (int i = 0; i < TASKS; i++) {
        model.tasks[i].rank.sequence = i == 0 ? 1 : 2 + (i == 1);
        pool_queue_add(&model.queue, &model.tasks[i]);
    }
    int count = 0;
    for (struct pool_task *head; (head = pool_queue_first(&model.queue, POOL_FIFO)); count++)
        pool_queue_remove(&model.queue, head);
    assert_int_equal(count, TASKS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_use_agrees_with_the_model),
        cmocka_unit_test(tasks_that_arrive_in_order_never_enter_a_tree),
        cmocka_unit_test(equal_ranks_all_come_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
