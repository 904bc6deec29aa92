/* Plain tasks, which queue through the inbox, get the same answers as any others. */
#include "tests/unit/pool/rig.h"

#include "pool/internal.h"

#include <stdlib.h>

#define SCRIPTS 150

struct script {
    unsigned seed;
    bool in_turn;
    int submitted;
    int through_inbox;
    size_t length;
    int64_t seen[JOBS * 64];
};

static struct pool_task *plain(int id)
{
    task(id)->ages_in_turn = true;
    return ready_at(id, id);
}

static int pick(struct script *script, int choices)
{
    return rand_r(&script->seed) % choices;
}

static void note(struct script *script, int64_t value)
{
    assert_true(script->length < COUNT_OF(script->seen));
    script->seen[script->length++] = value;
}

static void note_all(struct script *script, const struct pool_task *list)
{
    for (; list; list = list->next)
        note(script, id_of(list));
}

static void submit_next(struct script *script)
{
    struct pool_task *next = plain(++script->submitted);
    next->ages_in_turn = script->in_turn;
    next->bytes = pick(script, 10);
    next->rank.priority = pick(script, 12) ? 0 : pick(script, 3) - 1;
    next->urgent = pick(script, 40) == 0;
    next->stored = pick(script, 40) == 0;
    note(script, submit(next));
    note(script, (int64_t)next->rank.sequence);
    note_all(script, rig.evicted);
    pool_acquire(&rig.pool->lock);
    script->through_inbox += next->rank.sequence > rig.pool->last_sequence;
    pool_release(&rig.pool->lock);
}

/* Ends the running task with the lowest id. It reads the pool without closing the inbox. */
static void finish_one(struct script *script)
{
    pool_acquire(&rig.pool->lock);
    int active = (int)rig.pool->state.active;
    pool_release(&rig.pool->lock);
    EVENTUALLY(running_count() == active);
    note(script, running_id());
    if (active)
        finish(running_id());
}

static void choose_settings(struct script *script, struct pool_settings *set)
{
    set->core = 1 + pick(script, 2);
    set->queue = pick(script, 16);
    set->queue_bytes = 20 + pick(script, 80);
    set->order = pick(script, 4) ? POOL_PRIORITY : POOL_LIFO;
    set->reject = pick(script, 2) ? POOL_ABORT : POOL_DISCARD_OLDEST;
    set->max = 3;
}

static void meddle(struct script *script)
{
    struct pool_figures figures;
    switch (pick(script, 5)) {
    case 0:
        CONFIGURE(choose_settings(script, set));
        break;
    case 1:
        note(script, pool_remove(rig.pool, task(MAX(script->submitted, 1))));
        break;
    case 2:
        note(script, id_of(pool_evict_oldest(rig.pool)));
        break;
    case 3:
        pool_set_outside(rig.pool, (struct pool_outside){2, 9, pick(script, 4)});
        break;
    default:
        figures = pool_figures(rig.pool);
        note(script, (int64_t)(figures.queued << 32 | figures.queued_bytes << 8 | figures.threads));
        note(script, figures.oldest_ready_ns);
    }
}

static void play(struct script *script)
{
    OPEN(choose_settings(script, set));
    while (script->submitted < JOBS - 1) {
        int step = pick(script, 16);
        (step == 0 ? meddle : step < 7 ? finish_one : submit_next)(script);
    }
    note_all(script, pool_stop(rig.pool));
    assert_int_equal(submit(plain(JOBS - 1)), POOL_CLOSED);
    assert_int_equal(rig_close(NULL), 0);
}

static void no_caller_can_tell_whether_the_inbox_was_used(UNUSED void **state)
{
    unsigned seed = test_seed();
    int through_inbox = 0;
    for (int i = 0; i < SCRIPTS; i++) {
        struct script without = {.seed = rand_r(&seed)};
        struct script with = {.seed = without.seed, .in_turn = true};
        play(&without);
        play(&with);
        assert_int_equal(with.length, without.length);
        assert_memory_equal(with.seen, without.seen, sizeof with.seen);
        assert_int_equal(without.through_inbox, 0);
        through_inbox += with.through_inbox;
    }
    assert_true(through_inbox > SCRIPTS);
}

static void a_thread_that_runs_out_of_tasks_starts_the_next_at_once(UNUSED void **state)
{
    OPEN(set->max = 1);
    for (int id = 1; id <= 4; id++)
        assert_int_equal(submit(plain(id)), id == 1 ? POOL_STARTED : POOL_QUEUED);
    assert_true(rig.pool->inbox.open);
    for (int id = 1; id <= 4; id++)
        finish(id);
    assert_int_equal(submit(plain(5)), POOL_STARTED);
}

static void room_goes_to_a_blocked_submitter_first(UNUSED void **state)
{
    OPEN(set->queue_bytes = 10, set->reject = POOL_BLOCK);
    submit(plain(1));
    sized(2, 6);
    submit(plain(2));
    struct blocked_submit large;
    sized(3, 8);
    submit_blocked(&large, plain(3));
    assert_int_equal(submit(plain(4)), POOL_QUEUED);
    finish(1);
    assert_int_equal(answer_to(&large), POOL_QUEUED);
    assert_int_equal(submit(plain(5)), POOL_QUEUED);
    assert_string_equal(run_order(), "2,4,3,5");
}

static void a_task_that_ages_in_turn_is_no_older_than_those_before_it(UNUSED void **state)
{
    OPEN(set->max = 1);
    submit(plain(1));
    submit(plain(9));
    submit(plain(2));
    assert_int_equal(pool_figures(rig.pool).oldest_ready_ns, 9);
    assert_int_equal(id_of(pool_evict_oldest(rig.pool)), 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_caller_can_tell_whether_the_inbox_was_used),
        RIG_TEST(a_thread_that_runs_out_of_tasks_starts_the_next_at_once),
        RIG_TEST(room_goes_to_a_blocked_submitter_first),
        RIG_TEST(a_task_that_ages_in_turn_is_no_older_than_those_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
