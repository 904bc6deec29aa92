-- Leases, and what the hosts tell each other.
--
-- Each of a host's batches holds that host's lock. So a batch whose connection broke has ended
-- before the next begins, and nobody frees a host's claims while it may still be adding to them.

CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql
RETURN (extract(epoch FROM clock_timestamp()) * 1000)::bigint;

-- Taking the queues' locks first, and in one order, keeps batches from deadlocking over them.
CREATE FUNCTION begin_batch(me bigint, queues text[]) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    IF me <> 0 THEN PERFORM pg_advisory_xact_lock(1702389091, me::integer); END IF;
    IF cardinality(queues) = 0 THEN RETURN; END IF;
    PERFORM pg_advisory_xact_lock(hashtext('executord queue'), hashtext(name))
    FROM (SELECT DISTINCT unnest(queues) AS name ORDER BY 1) sorted;
END $$;

-- Ends a batch that a frozen or cut-off host has left open, since it may hold any lock.
CREATE FUNCTION evict(host bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND classid = 1702389091 AND objid = host::oid AND objsubid = 2
        AND mode = 'ExclusiveLock' AND datname = current_database() AND usename = session_user;
END $$;

-- With `me` 0, takes a new lease. `host` is 0 if the lease had run out. `next_end` is how many
-- milliseconds the first of the others has left. `now` is for the host to check its clock by.
CREATE FUNCTION renew(me bigint, lease bigint, new_report text, OUT host bigint,
                      OUT next_end bigint, OUT now bigint, OUT others bigint)
LANGUAGE plpgsql AS $$
DECLARE ends timestamptz := clock_timestamp() + lease * interval '1 ms';
BEGIN
    now := now_ms();
    PERFORM evict(id) FROM hosts WHERE expires <= clock_timestamp();
    IF me = 0 THEN
        INSERT INTO hosts (expires, report) VALUES (ends, new_report::jsonb) RETURNING id INTO host;
    ELSE
        UPDATE hosts SET expires = ends, report = new_report::jsonb
        WHERE id = me AND expires > clock_timestamp() RETURNING id INTO host;
    END IF;
    SELECT coalesce(host, 0),
        coalesce(1000 * extract(epoch FROM min(expires) - clock_timestamp()), lease), count(*)
    INTO host, next_end, others FROM hosts WHERE id <> coalesce(host, 0);
END $$;

CREATE FUNCTION fold_counts_of_ended_sessions() RETURNS void LANGUAGE plpgsql AS $$
DECLARE old counts;
BEGIN
    IF NOT pg_try_advisory_xact_lock(hashtext('executord counts'), 0) THEN RETURN; END IF;
    FOR old IN SELECT * FROM counts WHERE session <> 0
               AND session NOT IN (SELECT pid FROM pg_stat_activity) FOR UPDATE SKIP LOCKED LOOP
        DELETE FROM counts WHERE (queue, kind, session) = (old.queue, old.kind, old.session);
        PERFORM tally(old.queue, old.kind, old.tasks, old.bytes, 0);
    END LOOP;
END $$;

CREATE FUNCTION leave(gone bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM hosts WHERE id = gone;
    UPDATE tasks SET host = 0 WHERE host <> 0 AND host = gone;
    PERFORM fold_counts_of_ended_sessions();
    NOTIFY executord;
END $$;

CREATE FUNCTION named_value(word text, number bigint, name text, value bytea) RETURNS reply
IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE t tasks;
BEGIN
    t.queue := name;
    t.output := value;
    RETURN ROW(1::bigint, word, number, t);
END $$;

CREATE FUNCTION news(me bigint, known_version bigint) RETURNS SETOF reply LANGUAGE plpgsql AS $$
DECLARE ended bigint;
BEGIN
    FOR ended IN SELECT id FROM hosts WHERE expires <= clock_timestamp() FOR UPDATE SKIP LOCKED LOOP
        IF pg_try_advisory_xact_lock_shared(1702389091, ended::integer) THEN
            PERFORM leave(ended);
        END IF;
    END LOOP;
    RETURN QUERY SELECT (say('id', id)).* FROM tasks WHERE cancelling <> 0 AND host = me;
    RETURN QUERY SELECT r.* FROM notes, named_value('note', version, name, value) r
        WHERE version > known_version ORDER BY version;
    RETURN NEXT named_value('hosts', 0, '', convert_to(coalesce(
        (SELECT jsonb_agg(report || jsonb_build_object('id', id) ORDER BY id) FROM hosts
         WHERE expires > clock_timestamp()), '[]')::text, 'UTF8'));
END $$;

-- The lock on `meta` makes versions commit in their order. A `numbered` name ends in a number,
-- which goes up until it is free or already has this value. A note that an outage held up yields to
-- one that was made after it. The version rises all the same, so its host hears of that. Other
-- notes keep their order of arrival, which is exact where hosts' clocks are not.
CREATE FUNCTION put_note(new_name text, new_value bytea, numbered bigint,
                         new_made bigint DEFAULT now_ms(), failed_before bigint DEFAULT 0)
RETURNS SETOF reply
LANGUAGE plpgsql AS $$
DECLARE new_version bigint;
BEGIN
    UPDATE meta SET notes_version = notes_version + 1 RETURNING notes_version INTO new_version;
    WHILE numbered <> 0 AND EXISTS (SELECT FROM notes WHERE name = new_name AND value <> new_value)
    LOOP
        new_name := rtrim(new_name, '0123456789') || substring(new_name FROM '[0-9]+$')::bigint + 1;
    END LOOP;
    UPDATE notes SET version = new_version WHERE name = new_name AND made > new_made
        AND (failed_before <> 0 OR new_made < now_ms() - 1000);
    IF FOUND THEN RETURN; END IF;
    INSERT INTO notes VALUES (new_name, new_value, new_version, new_made)
    ON CONFLICT (name) DO UPDATE SET value = new_value, version = new_version, made = new_made;
END $$;

-- Returns the last of `count` ids that nobody has had.
CREATE FUNCTION reserve_ids(count bigint) RETURNS bigint LANGUAGE sql BEGIN ATOMIC
    UPDATE meta SET reserved_ids = reserved_ids + count RETURNING reserved_ids;
END;
