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
        note(script, (int64_t)list->rank.sequence * JOBS + id_of(list));
}

static void submit_next(struct script *script)
{
    struct pool_task *next = plain(++script->submitted);
    next->ages_in_turn = script->in_turn;
    next->bytes = pick(script, 10);
    next->rank.priority = pick(script, 12) ? 0 : pick(script, 3) - 1;
    next->urgent = pick(script, 40) == 0;
    next->stored = pick(script, 40) == 0;
    uint64_t tail = rig.pool->inbox.tail;
    note(script, submit(next));
    note_all(script, rig.evicted);
    script->through_inbox += rig.pool->inbox.tail != tail;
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
        note(script, (int64_t)figures.last_sequence);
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

/* Task 1 runs and task 2 is queued. */
static void open_inbox(void)
{
    assert_int_equal(submit(plain(1)), POOL_STARTED);
    EVENTUALLY(running_id() == 1); /* a thread that starts up closes the inbox */
    assert_int_equal(submit(plain(2)), POOL_QUEUED);
}

static void a_thread_that_runs_out_of_tasks_starts_the_next_at_once(UNUSED void **state)
{
    OPEN(set->max = 1);
    open_inbox();
    for (int id = 3; id <= 4; id++)
        assert_int_equal(submit(plain(id)), POOL_QUEUED);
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

static void notes_become_records_only_when_another_call_needs_them(UNUSED void **state)
{
    OPEN(set->queue = 5);
    open_inbox();
    for (int id = 3; id <= 7; id++)
        assert_int_equal(append_note(id), id < 7);
    for (int id = 1; id <= 3; id++)
        finish(id);
    EVENTUALLY(running_id() == 4);
    assert_int_equal(task(4)->rank.sequence + task(5)->rank.sequence, 0);
    assert_true(append_note(7));

    struct pool_figures figures = pool_figures(rig.pool);
    assert_int_equal(figures.queued_bytes, 3);
    assert_int_equal(figures.oldest_ready_ns, 5);
    assert_int_equal(figures.last_sequence, 7);
    assert_int_equal(task(5)->rank.sequence, 5);
    assert_int_equal(rig.reserved, 0);
    assert_string_equal(ids_of(pool_stop(rig.pool)), "5,6,7");
}

static void a_note_is_refused_unless_it_has_a_record(UNUSED void **state)
{
    OPEN(set->queue = 10);
    rig.missing_records = JOBS - 2;
    open_inbox();
    for (int id = 3; id <= 5; id++)
        assert_int_equal(append_note(id), id < 5);
    assert_int_equal(submit(plain(5)), POOL_QUEUED);
    assert_string_equal(run_order(), "1,2,3,4,5");
}

static void a_thread_gives_up_its_window_to_a_higher_priority(UNUSED void **state)
{
    OPEN(set->order = POOL_PRIORITY);
    open_inbox();
    assert_true(append_note(3) && append_note(4));
    finish(1);
    finish(2);
    EVENTUALLY(running_id() == 3);
    submit(ranked(5, 1, 0));
    finish(3);
    EVENTUALLY(running_id() == 5);
    submit(plain(6));
    assert_true(append_note(7));
    finish(5);
    assert_string_equal(run_order(), "4,6,7");
}

static void the_ring_follows_the_queue_and_is_freed_only_when_idle(UNUSED void **state)
{
    OPEN(set->queue = 10);
    open_inbox();
    CONFIGURE(set->queue = 1000);
    submit(plain(3));
    assert_true(append_note(4));
    pool_trim(rig.pool);
    assert_int_equal(rig.pool->inbox.ring->mask, 1023);
    assert_string_equal(run_order(), "1,2,3,4");
    pool_trim(rig.pool);
    assert_null(rig.pool->inbox.ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_caller_can_tell_whether_the_inbox_was_used),
        RIG_TEST(a_thread_that_runs_out_of_tasks_starts_the_next_at_once),
        RIG_TEST(room_goes_to_a_blocked_submitter_first),
        RIG_TEST(a_task_that_ages_in_turn_is_no_older_than_those_before_it),
        RIG_TEST(notes_become_records_only_when_another_call_needs_them),
        RIG_TEST(a_note_is_refused_unless_it_has_a_record),
        RIG_TEST(a_thread_gives_up_its_window_to_a_higher_priority),
        RIG_TEST(the_ring_follows_the_queue_and_is_freed_only_when_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
