-- The operations that move a task through its life, as daemon/store/store.h describes them.
--
-- Whatever concerns a KEY or a UNIQUE key, or a task that the host has not claimed, happens under
-- its queue's lock. Only begin_batch() takes that, so that it comes before the lock of any row.
-- Plain appends, claims and plain successes take no lock but those of their rows.
-- Writing queue || '' keeps the planner off an index that looks good only on an empty table.

-- An operation answers with rows of this type: tasks, and words for anything but plain success.
-- `item` counts from 1 through the operations that share a call.
CREATE TYPE reply AS (item bigint, word text, number bigint, task tasks);

-- How an attempt or a task ended. `host` is the claim that it was under, or 0 if there was none.
CREATE TYPE outcome AS (id bigint, state bigint, host bigint, attempts bigint, started bigint,
                        finished bigint, due bigint, output bytea);

CREATE FUNCTION say(word text, number bigint DEFAULT 0) RETURNS reply IMMUTABLE LANGUAGE sql
RETURN ROW(1, word, number, NULL)::reply;

CREATE FUNCTION give(t tasks, with_payload boolean, with_output boolean DEFAULT true,
                     word text DEFAULT NULL) RETURNS reply IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
    IF NOT with_payload THEN t.payload := NULL; END IF;
    IF NOT with_output THEN t.output := NULL; END IF;
    RETURN ROW(1::bigint, word, 0::bigint, t);
END $$;

-- The task, or one of NULLs. It is locked if its `host` is among `ours`, and must be left alone if
-- not: the host that has claimed it locks its tasks in an order of its own. One that is being
-- claimed comes with host -1, since waiting for that claim could deadlock too.
CREATE FUNCTION lock_task(wanted bigint, VARIADIC ours bigint[]) RETURNS tasks
LANGUAGE plpgsql AS $$
DECLARE t tasks;
BEGIN
    LOOP
        SELECT * INTO t FROM tasks WHERE id = wanted AND host + 0 = ANY (ours)
        FOR UPDATE SKIP LOCKED;
        EXIT WHEN FOUND;
        SELECT * INTO t FROM task_of(wanted);
        IF t.state = 0 AND t.host = 0 THEN t.host := -1; END IF;
        EXIT WHEN t.id IS NULL OR t.state BETWEEN 4 AND 7 OR t.host <> ALL (ours);
        PERFORM FROM tasks WHERE id = wanted FOR UPDATE;
    END LOOP;
    RETURN t;
END $$;

-- The task that holds the key. With no holder, the next in line.
CREATE FUNCTION first_of_key(name text, wanted bytea) RETURNS tasks LANGUAGE plpgsql AS $$
DECLARE t tasks;
BEGIN
    IF wanted IS NULL THEN RETURN t; END IF;
    SELECT * INTO t FROM tasks WHERE queue = name AND key IS NOT NULL
        AND key = wanted ORDER BY state, arrival LIMIT 1;
    RETURN t;
END $$;

-- Stores `t` as queued or delayed, as its due time says.
CREATE FUNCTION release(t tasks, now bigint, with_payload boolean DEFAULT true) RETURNS reply
LANGUAGE plpgsql AS $$ BEGIN
    t.state := (t.due > now)::integer;
    UPDATE tasks SET (state, attempts, started, finished, due, deadline, cancelling) =
        (t.state, t.attempts, t.started, t.finished, t.due, t.deadline, t.cancelling)
    WHERE id = t.id;
    RETURN give(t, with_payload AND t.state = 0, with_payload AND t.state = 0);
END $$;

-- A failed task holds its key, unless it was imported beside a live task that has the same.
CREATE FUNCTION start_afresh(t tasks, deadline bigint) RETURNS reply LANGUAGE plpgsql AS $$
DECLARE holder tasks := first_of_key(t.queue, t.key); released reply;
BEGIN
    SELECT 0, 0, 0, 0, 0, deadline
    INTO t.attempts, t.started, t.finished, t.due, t.cancelling, t.deadline;
    released := release(t, 0);
    IF holder.state IS NULL OR holder.state = 3 THEN RETURN released; END IF;
    UPDATE tasks SET state = 8 WHERE id = t.id RETURNING * INTO t;
    RETURN give(t, false, false);
END $$;

CREATE FUNCTION pass_key_on(gone tasks, now bigint) RETURNS SETOF reply LANGUAGE plpgsql AS $$
DECLARE heir tasks := first_of_key(gone.queue, gone.key);
BEGIN
    IF heir.state = 8 THEN RETURN NEXT release(heir, now); END IF;
END $$;

CREATE FUNCTION free_unique_key(t tasks) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    IF t.unique_key IS NULL THEN RETURN; END IF;
    DELETE FROM unique_keys WHERE queue = t.queue AND key = t.unique_key AND id = t.id;
END $$;

CREATE FUNCTION find_unique(t tasks, payload_digest bytea) RETURNS SETOF reply
LANGUAGE plpgsql AS $$
DECLARE holder unique_keys; stored tasks;
BEGIN
    SELECT * INTO holder FROM unique_keys WHERE queue = t.queue AND key = t.unique_key;
    IF NOT FOUND THEN
        RETURN NEXT say('not found');
    ELSIF holder.digest <> payload_digest THEN
        RETURN NEXT say('conflict', holder.id);
    ELSE
        RETURN NEXT say('duplicate', holder.id);
        SELECT * INTO stored FROM tasks WHERE id = holder.id;
        IF stored.state = 3 THEN RETURN NEXT start_afresh(stored, t.deadline); END IF;
    END IF;
END $$;

-- The note of a pause or a limit is "LIMIT END", as daemon/registry/overrides.c writes it.
CREATE FUNCTION is_in_force(note bytea, now bigint) RETURNS boolean IMMUTABLE LANGUAGE sql
RETURN split_part(encode(note, 'escape'), ' ', 2)::bigint NOT BETWEEN 1 AND now;

-- A pause holds from its commit on, also for a host that has yet to hear of it. A row says yes, so
-- it can be inlined.
CREATE FUNCTION may_claim(me bigint, queue text, now bigint) RETURNS SETOF integer
STABLE LANGUAGE sql BEGIN ATOMIC
    SELECT id FROM hosts WHERE id = me AND expires > statement_timestamp() AND NOT EXISTS (
        SELECT FROM notes WHERE name = 'pause:' || queue AND is_in_force(value, now));
END;

-- Stores new tasks as they are, but without claims in the `closed` queues. Returns how many.
CREATE FUNCTION store(new tasks[], closed text[] DEFAULT '{}') RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE sums record; stored bigint := 0;
BEGIN
    FOR sums IN WITH added AS (
        INSERT INTO tasks
        SELECT id, state, nextval('arrivals'), CASE WHEN queue = ANY (closed) THEN 0 ELSE host END,
            owner, submitted, payload_size, attempts, started, finished, priority, due, deadline,
            cancelling, queue, key, unique_key, payload, output
        FROM unnest(new) RETURNING queue, kind_of(state, key) AS kind, payload_size
    ) SELECT queue, kind, count(*), sum(payload_size)::bigint FROM added GROUP BY queue, kind LOOP
        stored := stored + tally(sums.queue, sums.kind, sums.count, sums.sum);
    END LOOP;
    RETURN stored;
END $$;

-- Tasks in `claiming` queues may come with a claim, which stands if it overtakes no stored task.
CREATE FUNCTION append_plain(me bigint, now bigint, claiming text[], new tasks[])
RETURNS SETOF reply LANGUAGE plpgsql AS $$
DECLARE name text; closed text[] := '{}'; stored bigint;
BEGIN
    FOREACH name IN ARRAY claiming LOOP
        PERFORM FROM may_claim(me, name, now)
        WHERE NOT EXISTS (SELECT FROM tasks WHERE host = 0 AND queue = name AND state = 0);
        IF NOT FOUND THEN closed := closed || name; END IF;
    END LOOP;
    stored := store(new, closed);
    IF cardinality(closed) = 0 THEN RETURN; END IF;
    RETURN QUERY SELECT ordinality, 'unclaimed', 0::bigint, NULL::tasks
        FROM unnest(new) WITH ORDINALITY WHERE host <> 0 AND queue = ANY (closed);
END $$;

-- `refusal` is the answer for a task that turns out to be new, if the backlog has no room.
CREATE FUNCTION append(t tasks, payload_digest bytea, refusal text) RETURNS SETOF reply
LANGUAGE plpgsql AS $$
DECLARE stored_state bigint;
BEGIN
    SELECT state INTO stored_state FROM task_of(t.id);
    IF NOT FOUND THEN
        IF t.unique_key IS NOT NULL THEN
            RETURN QUERY SELECT * FROM find_unique(t, payload_digest)
                WHERE word IS DISTINCT FROM 'not found';
            IF FOUND THEN RETURN; END IF;
        END IF;
        IF refusal IS NOT NULL THEN RETURN NEXT say(refusal); RETURN; END IF;
        IF (first_of_key(t.queue, t.key)).id IS NOT NULL THEN t.state := 8; END IF;
        PERFORM store(ARRAY[t]);
        IF t.unique_key IS NOT NULL THEN
            INSERT INTO unique_keys VALUES (t.queue, t.unique_key, t.id, payload_digest, 0);
        END IF;
    END IF;
    IF coalesce(stored_state, t.state) = 8 THEN RETURN NEXT say('behind key'); END IF;
END $$;

-- Moves tasks of one kind to `finished`, and returns their ids. With `only_plain`, it passes over
-- any that needs more than that, or that another host than the outcome's has claimed.
CREATE FUNCTION finish(outcomes outcome[], kind bigint, only_plain boolean) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE moved bigint[] := '{}'; sums record; counted bigint;
BEGIN
    -- With = for BETWEEN, the planner walks all of `tasks` if that was empty at its last vacuum.
    FOR sums IN WITH gone AS (
        DELETE FROM tasks t USING unnest(outcomes) o
        WHERE t.id BETWEEN o.id AND o.id AND (NOT only_plain OR (t.state = 0 AND t.host = o.host
            AND t.cancelling = 0 AND t.key IS NULL AND t.unique_key IS NULL))
        RETURNING t.id, o.state, o.finished, t.queue, t.payload_size, o.output,
            CASE WHEN o.state <> 4 THEN t.payload END AS payload,
            kept_size(t.key, t.unique_key, CASE WHEN o.state <> 4 THEN t.payload END, o.output),
            ROW(t.id, o.state, t.arrival, o.host, t.owner, t.submitted, t.payload_size, o.attempts,
                o.started, o.finished, t.priority, o.due, t.deadline, t.cancelling, t.queue, t.key,
                t.unique_key, NULL, NULL)::tasks AS task
    ), added AS (
        INSERT INTO finished
        SELECT block_of(id), state, finished, queue, array_agg(task), array_agg(kept_size),
            array_agg(payload), array_agg(output)
        FROM gone GROUP BY 1, 2, 3, 4, CASE WHEN kept_size > 700 THEN id END
    ) SELECT queue, state, array_agg(id) AS ids, sum(payload_size)::bigint AS payloads,
        sum(kept_size)::bigint AS sizes FROM gone GROUP BY queue, state LOOP
        counted := tally(sums.queue, kind, -cardinality(sums.ids), -sums.payloads);
        counted := tally(sums.queue, sums.state, cardinality(sums.ids), sums.sizes);
        moved := moved || sums.ids;
    END LOOP;
    RETURN moved;
END $$;

CREATE FUNCTION settle(me bigint, now bigint, o outcome) RETURNS SETOF reply LANGUAGE plpgsql AS $$
DECLARE t tasks := lock_task(o.id, 0, me, o.host);
BEGIN
    IF t.id IS NULL THEN
        RETURN NEXT say('not found');
    ELSIF t.state BETWEEN 4 AND 7 THEN
        IF (t.state, t.host) <> (o.state, o.host) THEN RETURN NEXT say('not found'); END IF;
    ELSIF t.host <> o.host AND (o.host <> 0 OR t.host <> me) THEN
        RETURN NEXT say('lost');
    ELSIF t.cancelling <> 0 AND o.host <> 0 AND o.state <> 7 THEN
        RETURN NEXT say('cancelling');
    ELSIF (t.state = 3 AND o.state NOT IN (3, 7)) OR (t.state = 8 AND o.state <= 3) THEN
        RETURN NEXT say('conflict');
    ELSIF o.state <= 3 THEN
        UPDATE tasks SET (host, state, attempts, due, started, finished, output) =
            (0, o.state, o.attempts, o.due, o.started, o.finished, o.output) WHERE id = o.id;
    ELSE
        PERFORM finish(ARRAY[o], kind_of(t.state, t.key), false);
        IF o.state <> 4 THEN
            PERFORM free_unique_key(t);
        ELSIF t.unique_key IS NOT NULL THEN
            UPDATE unique_keys SET finished = o.finished
            WHERE queue = t.queue AND key = t.unique_key AND id = t.id;
        END IF;
        RETURN QUERY SELECT * FROM pass_key_on(t, now);
    END IF;
END $$;

CREATE FUNCTION succeed(me bigint, now bigint, outcomes outcome[]) RETURNS SETOF reply
LANGUAGE plpgsql AS $$
DECLARE moved bigint[] := finish(outcomes, 0, true); o outcome; place bigint := 0;
BEGIN
    IF cardinality(moved) = cardinality(outcomes) THEN RETURN; END IF;
    FOREACH o IN ARRAY outcomes LOOP
        place := place + 1;
        CONTINUE WHEN o.id = ANY (moved);
        RETURN QUERY SELECT place, word, number, task FROM settle(me, now, o);
    END LOOP;
END $$;

-- Deletes finished tasks, which were chosen under their queue's lock.
CREATE FUNCTION forget(chosen kept[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM tally(queue, state, -count(*), -sum(size)::bigint)
    FROM unnest(chosen) GROUP BY queue, state;
    WITH by_row AS (SELECT place, array_agg(id) AS ids FROM unnest(chosen) GROUP BY place),
    emptied AS (DELETE FROM finished f USING by_row
                WHERE f.ctid = place AND cardinality(f.sizes) = cardinality(ids))
    UPDATE finished f SET (tasks, sizes, payloads, outputs) = (
        SELECT array_agg(f.tasks[n]), array_agg(f.sizes[n]), array_agg(f.payloads[n]),
            array_agg(f.outputs[n])
        FROM generate_subscripts(f.sizes, 1) n WHERE f.tasks[n].id <> ALL (ids))
    FROM by_row WHERE f.ctid = place AND cardinality(f.sizes) > cardinality(ids);
END $$;

CREATE FUNCTION remove(me bigint, now bigint, wanted bigint) RETURNS SETOF reply
LANGUAGE plpgsql AS $$
DECLARE t tasks := lock_task(wanted, 0, me);
BEGIN
    IF t.id IS NULL THEN
        RETURN NEXT say('not found');
    ELSIF t.state = 0 AND t.host NOT IN (0, me) THEN
        RETURN NEXT say('lost');
    ELSE
        DELETE FROM tasks WHERE id = wanted;
        IF FOUND THEN
            PERFORM tally(t.queue, kind_of(t.state, t.key), -1, -t.payload_size);
        ELSE
            PERFORM forget(array_agg(k)) FROM kept k WHERE block = block_of(wanted) AND id = wanted;
        END IF;
        PERFORM free_unique_key(t);
        RETURN QUERY SELECT * FROM pass_key_on(t, now);
    END IF;
END $$;

-- Those that have no keys and that no other host has claimed go in one statement.
CREATE FUNCTION remove_all(me bigint, now bigint, ids bigint[]) RETURNS SETOF reply
LANGUAGE plpgsql AS $$
DECLARE removed bigint[] := '{}'; sums record; counted bigint; rest record;
BEGIN
    FOR sums IN WITH gone AS (
        DELETE FROM tasks WHERE ctid = ANY (ARRAY(
            SELECT t.ctid FROM unnest(ids) wanted, tasks t
            WHERE t.id BETWEEN wanted AND wanted AND t.host + 0 IN (0, me) AND t.key IS NULL
                AND t.unique_key IS NULL FOR UPDATE OF t SKIP LOCKED))
        RETURNING id, queue, state, payload_size
    ) SELECT queue, state, array_agg(id) AS ids, sum(payload_size)::bigint AS payloads
        FROM gone GROUP BY queue, state LOOP
        counted := tally(sums.queue, sums.state, -cardinality(sums.ids), -sums.payloads);
        removed := removed || sums.ids;
    END LOOP;
    IF cardinality(removed) = cardinality(ids) THEN RETURN; END IF;
    FOR rest IN SELECT * FROM unnest(ids) WITH ORDINALITY AS w (id, place)
                WHERE id <> ALL (removed) OR place > array_position(ids, id) LOOP
        RETURN QUERY SELECT rest.place, word, number, task FROM remove(me, now, rest.id);
    END LOOP;
END $$;

-- A task that its host is writing counts as no longer claimed, and the daemon looks at it again.
CREATE FUNCTION mark_cancelling(wanted bigint, only_if_claimed bigint) RETURNS SETOF reply
LANGUAGE plpgsql AS $$ BEGIN
    IF only_if_claimed <> 0 THEN
        PERFORM FROM tasks WHERE id = wanted AND host + 0 <> 0 FOR UPDATE SKIP LOCKED;
        IF NOT FOUND THEN RETURN NEXT say('not found'); RETURN; END IF;
    END IF;
    UPDATE tasks SET cancelling = 1 WHERE id = wanted;
    IF NOT FOUND THEN RETURN NEXT say('not found'); END IF;
END $$;

CREATE FUNCTION requeue(wanted bigint, even_delayed bigint) RETURNS SETOF reply
LANGUAGE plpgsql AS $$
DECLARE t tasks := lock_task(wanted, 0);
BEGIN
    IF t.state = 3 THEN
        RETURN NEXT start_afresh(t, 0);
    ELSIF t.state = 1 AND even_delayed <> 0 THEN
        t.due := 0;
        RETURN NEXT release(t, 0);
    ELSE
        RETURN NEXT say(CASE WHEN t.id IS NULL THEN 'not found' ELSE 'conflict' END);
    END IF;
END $$;

CREATE FUNCTION give_back(me bigint, name text, kept bigint[]) RETURNS SETOF reply
LANGUAGE plpgsql AS $$ BEGIN
    UPDATE tasks SET host = 0 WHERE host <> 0 AND host = me AND queue || '' = name
        AND id NOT IN (SELECT unnest(kept));
    IF FOUND THEN RETURN NEXT say('changed'); END IF;
END $$;

-- If there are `ids`, only those are taken. The tasks come in no order.
CREATE FUNCTION claim(me bigint, name text, now bigint, reversed bigint, most bigint,
                      most_bytes bigint, ids bigint[]) RETURNS SETOF reply LANGUAGE plpgsql AS $$
DECLARE places tid[]; sizes bigint[]; bytes bigint; taken integer;
BEGIN
    PERFORM FROM may_claim(me, name, now);
    IF NOT FOUND THEN RETURN; END IF;
    IF cardinality(ids) > 0 THEN
        SELECT array_agg(ctid), array_agg(payload_size), sum(payload_size)
        INTO places, sizes, bytes FROM (
            SELECT ctid, payload_size FROM tasks WHERE id = ANY (ids) AND host + 0 = 0 AND state = 0
            FOR UPDATE SKIP LOCKED) named;
    ELSIF reversed = 0 THEN
        SELECT array_agg(ctid), array_agg(payload_size), sum(payload_size)
        INTO places, sizes, bytes FROM (
            SELECT ctid, payload_size FROM tasks WHERE host = 0 AND queue = name AND state = 0
            ORDER BY rank_of(state, priority, due, finished), arrival
            LIMIT most FOR UPDATE SKIP LOCKED) head;
    ELSE
        SELECT array_agg(ctid), array_agg(payload_size), sum(payload_size)
        INTO places, sizes, bytes FROM (
            SELECT ctid, payload_size FROM tasks WHERE host = 0 AND queue = name AND state = 0
            ORDER BY rank_of(state, priority, due, finished) DESC, arrival DESC
            LIMIT most FOR UPDATE SKIP LOCKED) head;
    END IF;
    IF places IS NULL THEN RETURN; END IF;
    taken := cardinality(places);
    WHILE taken > 1 AND bytes > most_bytes LOOP
        bytes := bytes - sizes[taken];
        taken := taken - 1;
    END LOOP;
    -- Locked rows stay where they are.
    RETURN QUERY UPDATE tasks t SET host = me WHERE ctid = ANY (places[:taken])
        RETURNING 1::bigint, NULL::text, arrival, t;
    IF taken < cardinality(places) THEN
        -- Another host may have skipped those that were locked here and then left.
        RETURN NEXT say('changed');
        RETURN NEXT say('more', (SELECT id FROM tasks WHERE ctid = places[taken + 1]));
    ELSIF taken = most THEN
        RETURN NEXT say('more');
    END IF;
END $$;
