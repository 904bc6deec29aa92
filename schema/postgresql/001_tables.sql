-- The tables. docs/postgresql.md explains them. Times are milliseconds, and 0 stands for none.
-- States: 0 queued, 1 delayed, 3 failed, 4 succeeded, 6 expired, 7 cancelled, 8 behind its key.

-- Ids start high, so that those of a SQLite backlog are still free when it is migrated.
CREATE TABLE meta (reserved_ids bigint NOT NULL, notes_version bigint NOT NULL);
INSERT INTO meta VALUES (1000000000000, 0);

-- A deleted note stays, without a value, so that every host hears of it.
CREATE TABLE notes (name text COLLATE "C" PRIMARY KEY, value bytea, version bigint NOT NULL,
                    made bigint NOT NULL);
CREATE INDEX notes_by_version ON notes (version);

-- A row for each lease. A host that has let one run out takes a new id.
CREATE TABLE hosts (
    id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    expires timestamptz NOT NULL,
    report jsonb NOT NULL
);

-- Each host draws ids from a block of its own, so they tell nothing of the order accepted.
CREATE SEQUENCE arrivals;

-- The unfinished and the failed. The daemon sends and reads this row type, in binary.
CREATE TABLE tasks (
    id bigint PRIMARY KEY,
    state bigint NOT NULL,
    arrival bigint NOT NULL,
    host bigint NOT NULL, -- that has claimed it
    owner bigint NOT NULL,
    submitted bigint NOT NULL,
    payload_size bigint NOT NULL,
    attempts bigint NOT NULL,
    started bigint NOT NULL,
    finished bigint NOT NULL,
    priority bigint NOT NULL,
    due bigint NOT NULL,
    deadline bigint NOT NULL,
    cancelling bigint NOT NULL,
    queue text COLLATE "C" NOT NULL,
    key bytea,
    unique_key bytea,
    payload bytea,
    output bytea
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE FUNCTION rank_of(state bigint, priority bigint, due bigint, finished bigint) RETURNS bigint
IMMUTABLE LANGUAGE sql
RETURN CASE state WHEN 0 THEN -priority WHEN 1 THEN due WHEN 8 THEN 0 ELSE finished END;

CREATE INDEX tasks_in_order ON tasks
    (queue, state, rank_of(state, priority, due, finished), arrival) WHERE host = 0;
CREATE INDEX tasks_by_host ON tasks (host) WHERE host <> 0;
CREATE INDEX tasks_cancelling ON tasks (host) WHERE cancelling <> 0;
CREATE INDEX tasks_by_key ON tasks (queue, key, state, arrival) WHERE key IS NOT NULL;
CREATE INDEX tasks_by_deadline ON tasks (queue, deadline) WHERE deadline <> 0 AND state <> 3;

-- Apart from `tasks`, which is then quick to vacuum. Small tasks that agree in the first four
-- columns and end in one statement share a row and its index entries. The arrays run in
-- parallel, so that nothing large is read with `tasks`.
CREATE TABLE finished (
    block bigint NOT NULL,
    state bigint NOT NULL,
    finished bigint NOT NULL,
    queue text COLLATE "C" NOT NULL,
    tasks tasks[] NOT NULL,
    sizes bigint[] NOT NULL, -- by kept_size()
    payloads bytea[] NOT NULL,
    outputs bytea[] NOT NULL
) WITH (toast_tuple_target = 8160);
CREATE INDEX finished_by_block ON finished (block);
CREATE INDEX finished_in_order ON finished (queue, state, finished);

CREATE FUNCTION block_of(id bigint) RETURNS bigint IMMUTABLE LANGUAGE sql RETURN id >> 4;

CREATE FUNCTION unpack(packed tasks[], payloads bytea[], outputs bytea[]) RETURNS SETOF tasks
IMMUTABLE LANGUAGE sql BEGIN ATOMIC
    SELECT id, state, arrival, host, owner, submitted, payload_size, attempts, started, finished,
        priority, due, deadline, cancelling, queue, key, unique_key, payloads[ordinality],
        outputs[ordinality]
    FROM unnest(packed) WITH ORDINALITY;
END;

-- The task with that id, finished or not.
CREATE FUNCTION task_of(wanted bigint) RETURNS SETOF tasks STABLE LANGUAGE sql BEGIN ATOMIC
    SELECT * FROM tasks WHERE id = wanted
    UNION ALL
    SELECT t.* FROM finished f, unpack(f.tasks, f.payloads, f.outputs) t
    WHERE f.block = block_of(wanted) AND t.id = wanted;
END;

-- What it takes to choose and delete finished tasks.
CREATE VIEW kept AS
SELECT f.ctid AS place, f.block, f.queue, f.state, f.finished, t.id, t.arrival,
    f.sizes[ordinality] AS size
FROM finished f, unnest(f.tasks) WITH ORDINALITY t;

CREATE TABLE unique_keys (
    queue text COLLATE "C",
    key bytea,
    id bigint NOT NULL,
    digest bytea NOT NULL, -- of the payload
    finished bigint NOT NULL,
    PRIMARY KEY (queue, key)
);
CREATE INDEX unique_keys_by_age ON unique_keys (queue, finished) WHERE finished <> 0;

-- Each session adds to rows of its own, so that none waits for another; readers take the sums.
-- A kind is a state, or 9 for failed tasks that have a key, or 10 for UNIQUE keys.
CREATE TABLE counts (
    queue text COLLATE "C",
    kind bigint,
    session integer,
    tasks bigint NOT NULL,
    bytes bigint NOT NULL,
    PRIMARY KEY (queue, kind, session)
) WITH (fillfactor = 10);

-- Returns the number of tasks. To assign that is cheaper than a PERFORM, which starts a query.
CREATE FUNCTION tally(text, bigint, bigint, bigint, integer DEFAULT pg_backend_pid()) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    UPDATE counts SET tasks = tasks + $3, bytes = bytes + $4
    WHERE queue = $1 AND kind = $2 AND session = $5;
    IF NOT FOUND THEN INSERT INTO counts VALUES ($1, $2, $5, $3, $4); END IF;
    RETURN $3;
END $$;

CREATE FUNCTION kind_of(state bigint, key bytea) RETURNS bigint IMMUTABLE LANGUAGE sql
RETURN CASE WHEN state = 3 AND key IS NOT NULL THEN 9 ELSE state END;

-- What a finished task takes up in a row of its own, with its share of pages and indexes.
CREATE FUNCTION kept_size(key bytea, unique_key bytea, payload bytea, output bytea) RETURNS bigint
IMMUTABLE LANGUAGE sql
RETURN 400::bigint + coalesce(length(key), 0) + coalesce(length(unique_key), 0)
    + coalesce(length(payload), 0) + coalesce(length(output), 0);

CREATE FUNCTION count_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM tally(OLD.queue, kind_of(OLD.state, OLD.key), -1, -OLD.payload_size),
            tally(NEW.queue, kind_of(NEW.state, NEW.key), 1, NEW.payload_size);
    RETURN NULL;
END $$;

CREATE FUNCTION count_unique_keys() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM tally(queue, 10, CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END * count(*), 0)
    FROM changed GROUP BY queue;
    RETURN NULL;
END $$;

-- Whatever adds or deletes a task counts for itself: a trigger would copy each row.
CREATE TRIGGER moved AFTER UPDATE OF state ON tasks FOR EACH ROW EXECUTE FUNCTION count_change();
CREATE TRIGGER added AFTER INSERT ON unique_keys REFERENCING NEW TABLE changed
    EXECUTE FUNCTION count_unique_keys();
CREATE TRIGGER deleted AFTER DELETE ON unique_keys REFERENCING OLD TABLE changed
    EXECUTE FUNCTION count_unique_keys();
