-- The operations that read, and the sweep.

CREATE FUNCTION look_up(ids bigint[], with_payloads bigint[]) RETURNS SETOF reply
LANGUAGE plpgsql AS $$ BEGIN
    RETURN QUERY SELECT place, CASE WHEN a.id IS NULL THEN 'not found' END, 0::bigint,
        (give(ROW(a.*)::tasks, with_payload <> 0)).task
    FROM unnest(ids, with_payloads) WITH ORDINALITY AS w (id, with_payload, place)
    LEFT JOIN LATERAL (SELECT * FROM task_of(w.id) LIMIT 1) a ON true;
END $$;

CREATE FUNCTION find_key(name text, wanted bytea, highest_id bigint) RETURNS SETOF reply
LANGUAGE plpgsql AS $$ BEGIN
    RETURN NEXT coalesce((SELECT say('ok', id) FROM tasks WHERE queue = name AND key IS NOT NULL
                              AND key = wanted AND id + 0 <= highest_id
                          ORDER BY state, arrival LIMIT 1), say('not found'));
END $$;

-- Of those tasks: the ones that have ended or had more attempts, and the ids that are gone.
CREATE FUNCTION watch(ids bigint[], known_attempts bigint[]) RETURNS SETOF reply
LANGUAGE plpgsql AS $$ BEGIN
    RETURN QUERY SELECT r.* FROM unnest(ids, known_attempts) AS w (id, attempts)
    LEFT JOIN LATERAL (SELECT * FROM task_of(w.id) LIMIT 1) a ON true,
    LATERAL unnest(ARRAY[CASE WHEN a.id IS NULL THEN say('id', w.id)
                              WHEN a.state BETWEEN 3 AND 7 OR a.attempts > w.attempts
                              THEN give(ROW(a.*)::tasks, false) END]) r
    WHERE r.item IS NOT NULL;
END $$;

-- Up to `most` tasks in a state, from a place in its order on. State 2 is what other hosts run.
-- Finished ones come without payloads and results.
CREATE FUNCTION in_order(me bigint, name text, wanted bigint, from_rank bigint, from_arrival bigint,
                         most bigint) RETURNS SETOF tasks LANGUAGE plpgsql AS $$ BEGIN
    IF wanted BETWEEN 4 AND 7 THEN
        RETURN QUERY SELECT t.* FROM finished f,
            unpack(f.tasks, NULL, CASE WHEN f.state <> 4 THEN f.outputs END) t
        WHERE f.queue = name AND f.state = wanted AND f.finished >= from_rank
            AND (f.finished, t.arrival) >= (from_rank, from_arrival)
        ORDER BY f.finished, t.arrival LIMIT most;
        RETURN;
    END IF;
    RETURN QUERY SELECT * FROM (
        (SELECT * FROM tasks WHERE host = 0 AND queue = name AND state = wanted
            AND (rank_of(state, priority, due, finished), arrival) >= (from_rank, from_arrival)
            ORDER BY rank_of(state, priority, due, finished), arrival LIMIT most)
        UNION ALL
        SELECT * FROM tasks WHERE host <> 0 AND queue || '' = name
            AND wanted = CASE host WHEN me THEN 0 ELSE 2 END
            AND (-priority, arrival) >= (from_rank, from_arrival)
    ) both_kinds ORDER BY rank_of(state, priority, due, finished), arrival LIMIT most;
END $$;

-- Lists the states in `sections` one after the other, from the cursor on.
CREATE FUNCTION list(me bigint, name text, sections bigint[], section bigint, from_rank bigint,
                     from_arrival bigint, most bigint, most_bytes bigint) RETURNS SETOF reply
LANGUAGE plpgsql AS $$
DECLARE t tasks;
BEGIN
    WHILE section >= 0 AND section < cardinality(sections) LOOP
        FOR t IN SELECT * FROM in_order(me, name, sections[section + 1], from_rank, from_arrival,
                                        most + 1) LOOP
            IF most = 0 OR most_bytes <= 0 THEN
                RETURN NEXT say('section', section);
                RETURN NEXT say('position', rank_of(t.state, t.priority, t.due, t.finished));
                RETURN NEXT say('more', t.arrival);
                RETURN;
            END IF;
            most := most - 1;
            IF t.state <> 4 THEN most_bytes := most_bytes - coalesce(length(t.output), 0); END IF;
            RETURN NEXT give(t, false, t.state <> 4);
        END LOOP;
        SELECT section + 1, -9223372036854775807, 0 INTO section, from_rank, from_arrival;
    END LOOP;
END $$;

-- The first `most` tasks that wait at each priority, the lowest first.
CREATE FUNCTION oldest(me bigint, name text, most bigint) RETURNS SETOF reply
LANGUAGE plpgsql AS $$
DECLARE rank bigint := 9223372036854775807;
BEGIN
    FOR priorities IN 1..256 LOOP
        SELECT -priority INTO rank FROM tasks WHERE host = 0 AND queue = name AND state = 0
            AND rank_of(state, priority, due, finished) < rank
            ORDER BY rank_of(state, priority, due, finished) DESC LIMIT 1;
        EXIT WHEN NOT FOUND;
        RETURN QUERY SELECT r.* FROM in_order(me, name, 0, rank, 0, most) t, give(t, false, false) r
            WHERE t.priority = -rank;
    END LOOP;
END $$;

-- The steps of a sweep. Each does a bounded share, and says when it next has work.

CREATE FUNCTION release_due(name text, now bigint, most bigint, most_bytes bigint)
RETURNS SETOF reply LANGUAGE plpgsql AS $$
DECLARE t tasks;
BEGIN
    FOR t IN SELECT * FROM tasks WHERE host = 0 AND queue = name AND state = 1
             ORDER BY rank_of(state, priority, due, finished), arrival LIMIT most + 1 LOOP
        IF t.due > now OR most = 0 THEN RETURN NEXT say('next', t.due); RETURN; END IF;
        RETURN NEXT release(t, now, most_bytes > 0);
        most := most - 1;
        most_bytes := most_bytes - t.payload_size - coalesce(length(t.output), 0);
    END LOOP;
END $$;

CREATE FUNCTION list_overdue(me bigint, name text, now bigint, most bigint) RETURNS SETOF reply
LANGUAGE plpgsql AS $$
DECLARE t tasks;
BEGIN
    FOR t IN SELECT * FROM tasks WHERE queue = name AND deadline <> 0 AND state <> 3
             AND host + 0 IN (0, me) ORDER BY deadline LIMIT most + 1 LOOP
        IF t.deadline > now OR most = 0 THEN RETURN NEXT say('next', t.deadline); RETURN; END IF;
        RETURN NEXT give(t, false, true, 'overdue');
        most := most - 1;
    END LOOP;
END $$;

-- Tasks whose host left while it was stopping them. A claim would have to wait for a free thread.
CREATE FUNCTION list_half_cancelled(name text, most bigint) RETURNS SETOF reply
LANGUAGE plpgsql AS $$ BEGIN
    RETURN QUERY SELECT r.* FROM tasks t, give(t, false, true, 'overdue') r
    WHERE cancelling <> 0 AND host = 0 AND queue || '' = name AND state = 0 LIMIT most;
END $$;

CREATE FUNCTION drop_finished(name text, now bigint, keep bigint, keep_bytes bigint, most bigint)
RETURNS SETOF reply LANGUAGE plpgsql AS $$
DECLARE
    surplus bigint := (SELECT coalesce(sum(bytes), 0) - keep_bytes FROM counts
                       WHERE queue = name AND kind BETWEEN 4 AND 7);
    dropped kept[] := '{}';
    oldest kept;
BEGIN
    FOR oldest IN SELECT * FROM (
        SELECT f.* FROM generate_series(4, 7) wanted, LATERAL (
            SELECT * FROM kept WHERE queue = name AND state = wanted
                AND finished <= CASE WHEN surplus > 0 THEN 9223372036854775807 ELSE now - keep END
            ORDER BY finished, arrival LIMIT most) f
    ) merged ORDER BY finished, arrival LIMIT most LOOP
        EXIT WHEN surplus <= 0 AND oldest.finished > now - keep;
        dropped := array_append(dropped, oldest);
        surplus := surplus - oldest.size;
    END LOOP;
    IF cardinality(dropped) > 0 THEN PERFORM forget(dropped); END IF;
    RETURN QUERY SELECT (say('next', CASE WHEN surplus > 0 THEN now ELSE f.finished + keep END)).*
    FROM generate_series(4, 7) wanted, LATERAL (SELECT finished FROM finished
        WHERE queue = name AND state = wanted ORDER BY finished LIMIT 1) f;
END $$;

CREATE FUNCTION drop_unique_keys(name text, now bigint, keep bigint, most bigint)
RETURNS SETOF reply LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM unique_keys WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM unique_keys WHERE queue = name AND finished <> 0 AND finished <= now - keep
        ORDER BY finished LIMIT most));
    RETURN QUERY SELECT (say('next', finished + keep)).* FROM (SELECT finished FROM unique_keys
        WHERE queue = name AND finished <> 0 ORDER BY finished LIMIT 1) oldest;
END $$;

CREATE FUNCTION sweep(me bigint, name text, now bigint, keep bigint, keep_bytes bigint,
                      most_bytes bigint) RETURNS SETOF reply LANGUAGE plpgsql AS $$ BEGIN
    RETURN QUERY SELECT * FROM release_due(name, now, 1024, most_bytes);
    RETURN QUERY SELECT * FROM list_overdue(me, name, now, 1024);
    RETURN QUERY SELECT * FROM list_half_cancelled(name, 1024);
    RETURN QUERY SELECT * FROM drop_finished(name, now, keep, keep_bytes, 4096);
    RETURN QUERY SELECT * FROM drop_unique_keys(name, now, keep, 4096);
END $$;
