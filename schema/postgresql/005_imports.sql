-- Taking in a SQLite backlog. `through` commits with the tasks, so a second run goes on from there.

CREATE TABLE imports (
    fingerprint text PRIMARY KEY, -- of the file's content
    origin bytea NOT NULL,        -- its host and path
    id_offset bigint NOT NULL,
    through bigint NOT NULL       -- the last id taken in, with the offset
);

CREATE FUNCTION begin_import(print text, source bytea, highest_id bigint) RETURNS imports
LANGUAGE plpgsql AS $$
DECLARE import imports; shift bigint := 0;
BEGIN
    LOCK imports;
    SELECT * INTO import FROM imports WHERE fingerprint = print;
    IF FOUND THEN RETURN import; END IF;
    IF EXISTS (SELECT FROM imports WHERE origin = source) THEN
        RAISE 'the file has been used since it was migrated, so a second time would repeat tasks; '
            'let a daemon on the file finish its new ones, or purge the old ones there and '
            'migrate a copy under another name';
    END IF;
    IF highest_id >= 1000000000000 OR EXISTS (SELECT FROM imports) OR EXISTS (SELECT FROM tasks)
        OR EXISTS (SELECT FROM finished) OR EXISTS (SELECT FROM unique_keys) THEN
        shift := reserve_ids(highest_id) - highest_id;
    END IF;
    INSERT INTO imports VALUES (print, source, shift, 0) RETURNING * INTO import;
    RETURN import;
END $$;

-- Takes in a pause, limit or override, unless the fleet has its own in force.
CREATE FUNCTION import_note(new_name text, new_value bytea) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    IF new_name ~ '^(pause|limit|tuning):' AND NOT EXISTS (
        SELECT FROM notes WHERE name = new_name AND CASE WHEN name ~ '^(pause|limit):'
            THEN is_in_force(value, now_ms()) ELSE value IS NOT NULL END) THEN
        PERFORM put_note(new_name, new_value, 0);
    END IF;
END $$;

-- Each key comes as a task whose payload is the digest. Returns how many another task has taken.
CREATE FUNCTION import_unique_keys(keys tasks[]) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
    PERFORM begin_batch(0, ARRAY(SELECT queue FROM unnest(keys)));
    INSERT INTO unique_keys SELECT queue, unique_key, id, payload, finished
    FROM unnest(keys) ON CONFLICT DO NOTHING;
    RETURN (SELECT count(*) FROM unnest(keys) k WHERE id <> (
        SELECT id FROM unique_keys WHERE queue = k.queue AND key = k.unique_key));
END $$;

-- Hosts may be at work already, so whether a task is behind its key is decided afresh.
CREATE FUNCTION import_tasks(print text, new tasks[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE done bigint; t tasks; plain tasks[] := '{}';
BEGIN
    SELECT through INTO done FROM imports WHERE fingerprint = print FOR UPDATE;
    PERFORM begin_batch(0, ARRAY(SELECT queue FROM unnest(new)));
    INSERT INTO finished
    SELECT block_of(id), state, finished, queue,
        ARRAY[ROW(id, state, nextval('arrivals'), 0, owner, submitted, payload_size, attempts,
                  started, finished, priority, due, deadline, cancelling, queue, key, unique_key,
                  NULL, NULL)::tasks],
        ARRAY[kept_size(key, unique_key, payload, output)], ARRAY[payload], ARRAY[output]
    FROM unnest(new) WHERE id > done AND state BETWEEN 4 AND 7;
    PERFORM tally(queue, state, count(*), sum(kept_size(key, unique_key, payload, output))::bigint)
    FROM unnest(new) WHERE id > done AND state BETWEEN 4 AND 7 GROUP BY queue, state;
    FOREACH t IN ARRAY new LOOP
        CONTINUE WHEN t.id <= done OR t.state BETWEEN 4 AND 7;
        IF t.key IS NOT NULL AND t.state <> 3 THEN
            t.state := CASE WHEN (first_of_key(t.queue, t.key)).id IS NOT NULL THEN 8
                            ELSE (t.due > now_ms())::integer END;
        END IF;
        plain := array_append(plain, t);
        IF t.key IS NOT NULL THEN
            PERFORM store(plain);
            plain := '{}';
        END IF;
    END LOOP;
    PERFORM store(plain);
    UPDATE imports SET through = greatest(done, (new[cardinality(new)]).id)
    WHERE fingerprint = print;
    NOTIFY executord;
END $$;
