-- +goose Up
-- Times are Unix milliseconds. A column that few rows use is NULL in the rest, to keep its index small.

CREATE TABLE head (
    seq BIGINT NOT NULL,
    minute BIGINT NOT NULL,
    read_bytes BIGINT NOT NULL,
    reads_hash BYTEA,
    actions_seq BIGINT NOT NULL,
    actions_hash BYTEA,
    copied BIGINT NOT NULL
);
INSERT INTO head VALUES (0, 0, 0, NULL, 0, NULL, 0);

CREATE TABLE events (
    seq BIGINT PRIMARY KEY,
    action BIGINT,
    at BIGINT NOT NULL,
    type TEXT NOT NULL,
    outcome TEXT NOT NULL,
    micros BIGINT NOT NULL,
    client TEXT,
    tool TEXT,
    job TEXT,
    grp TEXT,
    hash BYTEA NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX events_action ON events (action, seq) WHERE action IS NOT NULL;
CREATE INDEX events_client ON events (client, seq) WHERE client IS NOT NULL;
CREATE INDEX events_tool ON events (tool, seq) WHERE tool IS NOT NULL;
CREATE INDEX events_job ON events (job, seq) WHERE job IS NOT NULL;
CREATE INDEX events_grp ON events (grp, seq) WHERE grp IS NOT NULL;

CREATE TABLE minutes (seq BIGINT PRIMARY KEY, minute BIGINT NOT NULL);
CREATE INDEX minutes_minute ON minutes (minute);
CREATE TABLE pruned (chain TEXT PRIMARY KEY, seq BIGINT NOT NULL, hash BYTEA NOT NULL);
CREATE TABLE cursors (name TEXT PRIMARY KEY, seq BIGINT NOT NULL);

CREATE TABLE jobs (
    seq BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    caller TEXT NOT NULL,
    state TEXT NOT NULL,
    open BIGINT,
    owner TEXT,
    lane TEXT NOT NULL,
    priority BIGINT NOT NULL,
    plan TEXT,
    repeat_key TEXT,
    expires BIGINT NOT NULL,
    purge BIGINT,
    record TEXT NOT NULL,
    arguments BYTEA,
    sealed BYTEA,
    reply BYTEA
);
CREATE INDEX jobs_caller ON jobs (caller, seq);
CREATE INDEX jobs_open ON jobs (open, caller) WHERE open IS NOT NULL;
CREATE INDEX jobs_repeat ON jobs (repeat_key) WHERE repeat_key IS NOT NULL;
CREATE INDEX jobs_purge ON jobs (purge) WHERE purge IS NOT NULL;

CREATE TABLE plans (
    seq BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    state TEXT NOT NULL,
    record TEXT NOT NULL,
    body BYTEA,
    private BYTEA
);
CREATE INDEX plans_state ON plans (state);

CREATE TABLE results (id TEXT PRIMARY KEY, caller TEXT NOT NULL, at BIGINT NOT NULL, size BIGINT NOT NULL, sealed BYTEA NOT NULL);
CREATE INDEX results_caller ON results (caller, at, size, id);
CREATE TABLE pins (upstream TEXT NOT NULL, tool TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (upstream, tool));
CREATE TABLE freezes (caller TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE usage (day BIGINT NOT NULL, caller TEXT NOT NULL, calls BIGINT NOT NULL, bytes BIGINT NOT NULL, PRIMARY KEY (day, caller));

CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, key_id TEXT NOT NULL, until BIGINT NOT NULL);

-- Leases go by the database's clock, on which all replicas agree.
CREATE FUNCTION now_ms() RETURNS BIGINT LANGUAGE sql
    AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000)::BIGINT';

-- +goose StatementBegin
CREATE FUNCTION announce_head() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('hubd_head', '');
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER head_moved AFTER UPDATE ON head FOR EACH ROW WHEN (NEW.seq <> OLD.seq) EXECUTE FUNCTION announce_head();
