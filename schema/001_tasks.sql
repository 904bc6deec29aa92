-- Format 1. docs/storage.md explains the columns. In `tasks` and `finished`, NULL stands for 0.

CREATE TABLE meta (
    reserved_ids INTEGER,
    wall_offset INTEGER
);
INSERT INTO meta VALUES (0, 0);

CREATE TABLE notes (
    name TEXT PRIMARY KEY,
    value BLOB
) WITHOUT ROWID;

CREATE TABLE queues (
    id INTEGER PRIMARY KEY,
    name TEXT,
    counted_through INTEGER,
    ready INTEGER,
    delayed INTEGER,
    behind_key INTEGER,
    failed INTEGER,
    held_keys INTEGER,
    backlog_bytes INTEGER,
    kept INTEGER,
    kept_bytes INTEGER,
    unique_keys INTEGER
);

-- `output` comes last, so that reading the other columns never walks through a large one.
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    queue INTEGER,
    state INTEGER,
    rank INTEGER,
    owner INTEGER,
    submitted INTEGER,
    payload_size INTEGER,
    attempts INTEGER,
    started INTEGER,
    finished INTEGER,
    priority INTEGER,
    due INTEGER,
    deadline INTEGER,
    cancelling INTEGER,
    members INTEGER,
    key BLOB,
    unique_key BLOB,
    payload BLOB,
    output BLOB
);
CREATE INDEX tasks_in_order ON tasks (queue, state, rank);
CREATE INDEX tasks_by_key ON tasks (queue, key, state) WHERE key IS NOT NULL;
CREATE INDEX tasks_by_deadline ON tasks (queue, deadline) WHERE deadline IS NOT NULL AND state <> 3;

CREATE TABLE finished (
    id INTEGER PRIMARY KEY,
    queue INTEGER,
    state INTEGER,
    rank INTEGER,
    owner INTEGER,
    submitted INTEGER,
    payload_size INTEGER,
    attempts INTEGER,
    started INTEGER,
    finished INTEGER,
    priority INTEGER,
    due INTEGER,
    deadline INTEGER,
    cancelling INTEGER,
    members INTEGER,
    key BLOB,
    unique_key BLOB,
    payload BLOB,
    output BLOB
);
CREATE INDEX finished_in_order ON finished (queue, state, rank);

CREATE TABLE payloads (
    id INTEGER PRIMARY KEY,
    payload BLOB
);

CREATE TABLE unique_keys (
    queue INTEGER,
    key BLOB,
    id INTEGER,
    digest BLOB,
    PRIMARY KEY (queue, key)
) WITHOUT ROWID;

-- A table of its own, so that a success appends here and dirties no random page of `unique_keys`.
CREATE TABLE kept_keys (
    queue INTEGER,
    finished INTEGER,
    id INTEGER,
    key BLOB,
    PRIMARY KEY (queue, finished, id)
) WITHOUT ROWID;
