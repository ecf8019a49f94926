-- +goose Up
-- Times are Unix milliseconds. A column that few rows use is NULL in the rest, to keep its index small.

CREATE TABLE head (
    seq INTEGER NOT NULL,
    minute INTEGER NOT NULL,
    read_bytes INTEGER NOT NULL,
    reads_hash BLOB,
    actions_seq INTEGER NOT NULL,
    actions_hash BLOB,
    copied INTEGER NOT NULL
);
INSERT INTO head VALUES (0, 0, 0, NULL, 0, NULL, 0);

CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    action INTEGER,
    at INTEGER NOT NULL,
    type TEXT NOT NULL,
    outcome TEXT NOT NULL,
    micros INTEGER NOT NULL,
    client TEXT,
    tool TEXT,
    job TEXT,
    grp TEXT,
    hash BLOB NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX events_action ON events (action) WHERE action IS NOT NULL;
CREATE INDEX events_client ON events (client) WHERE client IS NOT NULL;
CREATE INDEX events_tool ON events (tool) WHERE tool IS NOT NULL;
CREATE INDEX events_job ON events (job) WHERE job IS NOT NULL;
CREATE INDEX events_grp ON events (grp) WHERE grp IS NOT NULL;

CREATE TABLE minutes (seq INTEGER PRIMARY KEY, minute INTEGER NOT NULL);
CREATE INDEX minutes_minute ON minutes (minute);
CREATE TABLE pruned (chain TEXT PRIMARY KEY, seq INTEGER NOT NULL, hash BLOB NOT NULL);
CREATE TABLE cursors (name TEXT PRIMARY KEY, seq INTEGER NOT NULL);

CREATE TABLE jobs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    caller TEXT NOT NULL,
    state TEXT NOT NULL,
    open INTEGER,
    owner TEXT,
    lane TEXT NOT NULL,
    priority INTEGER NOT NULL,
    plan TEXT,
    repeat_key TEXT,
    expires INTEGER NOT NULL,
    purge INTEGER,
    record TEXT NOT NULL,
    arguments BLOB,
    sealed BLOB,
    reply BLOB
);
CREATE INDEX jobs_caller ON jobs (caller);
CREATE INDEX jobs_open ON jobs (open, caller) WHERE open IS NOT NULL;
CREATE INDEX jobs_repeat ON jobs (repeat_key) WHERE repeat_key IS NOT NULL;
CREATE INDEX jobs_purge ON jobs (purge) WHERE purge IS NOT NULL;

CREATE TABLE plans (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    state TEXT NOT NULL,
    record TEXT NOT NULL,
    body BLOB,
    private BLOB
);
CREATE INDEX plans_state ON plans (state);

CREATE TABLE results (id TEXT PRIMARY KEY, caller TEXT NOT NULL, at INTEGER NOT NULL, size INTEGER NOT NULL, sealed BLOB NOT NULL);
CREATE INDEX results_caller ON results (caller, at, size, id);
CREATE TABLE pins (upstream TEXT NOT NULL, tool TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (upstream, tool));
CREATE TABLE freezes (caller TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE usage (day INTEGER NOT NULL, caller TEXT NOT NULL, calls INTEGER NOT NULL, bytes INTEGER NOT NULL, PRIMARY KEY (day, caller));
