-- +goose Up

-- Times are Unix milliseconds. A body is the record as JSON; the columns beside it
-- repeat the parts that are searched.

CREATE TABLE sessions (
    id            TEXT PRIMARY KEY,
    conversation  TEXT NOT NULL,
    workspace     TEXT NOT NULL,
    agent_session TEXT NOT NULL,
    created_at    INTEGER NOT NULL,
    ended_at      INTEGER NOT NULL, -- 0 while it is live
    resumed       INTEGER NOT NULL,
    keeping       INTEGER NOT NULL, -- it left a worktree with work in it
    standing      TEXT NOT NULL,    -- 'finished', 'troubled' or '', for digests
    standing_at   INTEGER NOT NULL,
    lineage       TEXT NOT NULL,    -- the first session's id, which its resumes share
    body          TEXT NOT NULL
) STRICT;
CREATE INDEX sessions_by_end ON sessions (ended_at);
CREATE INDEX sessions_here_by_end ON sessions (conversation, ended_at);
CREATE INDEX sessions_by_agent_session ON sessions (agent_session);
CREATE INDEX sessions_resumable ON sessions (conversation, created_at) WHERE NOT resumed AND agent_session != '';
CREATE INDEX sessions_by_standing ON sessions (conversation, standing, standing_at);
CREATE INDEX sessions_by_lineage ON sessions (lineage, ended_at, keeping);
CREATE INDEX sessions_keeping ON sessions (conversation, ended_at) WHERE keeping;

CREATE TABLE texts (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    prompt  TEXT NOT NULL DEFAULT '',
    answer  TEXT NOT NULL DEFAULT ''
) STRICT;

CREATE TABLE approvals (
    id         TEXT PRIMARY KEY,
    session    TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    open       INTEGER NOT NULL,
    decided_at INTEGER NOT NULL, -- 0 unless a person decided
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_by_session ON approvals (session, decided_at);

CREATE TABLE grants (
    conversation TEXT NOT NULL,
    prefix       TEXT NOT NULL,
    body         TEXT NOT NULL,
    PRIMARY KEY (conversation, prefix)
) STRICT;

CREATE TABLE audit (
    seq          INTEGER PRIMARY KEY,
    conversation TEXT NOT NULL,
    at           INTEGER NOT NULL,
    body         TEXT NOT NULL
) STRICT;
CREATE INDEX audit_here ON audit (conversation, seq);

-- A letter goes when it is done with, except that cards stay, to tie threads to
-- sessions, and end notices stay, to lose their button on a resume.
CREATE TABLE outbox (
    seq          INTEGER PRIMARY KEY AUTOINCREMENT,
    key          TEXT NOT NULL UNIQUE,
    kind         TEXT NOT NULL,
    conversation TEXT NOT NULL,
    thread       TEXT NOT NULL,
    owns_thread  INTEGER NOT NULL,
    session      TEXT NOT NULL,
    queued_at    INTEGER NOT NULL,
    stage        TEXT NOT NULL DEFAULT 'waiting',
    parts        INTEGER NOT NULL DEFAULT 0,
    form         INTEGER NOT NULL DEFAULT 0,
    message      TEXT NOT NULL DEFAULT '',
    remark       TEXT NOT NULL DEFAULT '',
    root         TEXT AS (iif(thread = '', message, thread)),
    body         TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_by_stage ON outbox (stage, conversation, seq);
CREATE INDEX outbox_cards ON outbox (conversation, root, seq) WHERE kind = 'card';
CREATE INDEX outbox_recent_cards ON outbox (queued_at) WHERE kind = 'card';

-- Requests that have been handled.
CREATE TABLE seen (
    key TEXT PRIMARY KEY,
    at  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Requests that have been taken and not yet answered. Those found at a start were cut off.
CREATE TABLE receipts (
    key  TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;

-- Commands that wait behind a button.
CREATE TABLE drafts (
    token TEXT PRIMARY KEY,
    at    INTEGER NOT NULL,
    body  TEXT NOT NULL
) STRICT;

CREATE TABLE schedules (
    id           TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    body         TEXT NOT NULL
) STRICT;

CREATE TABLE digests (
    conversation TEXT PRIMARY KEY,
    until        INTEGER NOT NULL
) STRICT;

-- What has been spent since the conversation's last digest.
CREATE TABLE digest_spend (
    conversation TEXT NOT NULL,
    person       TEXT NOT NULL,
    model        TEXT NOT NULL,
    name         TEXT NOT NULL,
    tokens       INTEGER NOT NULL,
    unpriced     INTEGER NOT NULL,
    cost         REAL NOT NULL,
    PRIMARY KEY (conversation, person, model)
) STRICT;

CREATE TABLE web_messages (
    seq  INTEGER PRIMARY KEY,
    id   TEXT NOT NULL UNIQUE,
    body BLOB NOT NULL
) STRICT;

-- Days are YYYY-MM-DD in the config's zone. Unpriced counts the tokens whose price is not known.
CREATE TABLE ledger (
    conversation TEXT NOT NULL,
    day          TEXT NOT NULL,
    person       TEXT NOT NULL,
    model        TEXT NOT NULL,
    name         TEXT NOT NULL,
    tokens       INTEGER NOT NULL,
    unpriced     INTEGER NOT NULL,
    cost         REAL NOT NULL,
    session      TEXT NOT NULL,
    PRIMARY KEY (day, conversation, session, model)
) STRICT, WITHOUT ROWID;

-- The ledger summed over sessions, so that a report does not grow with their number.
CREATE TABLE ledger_days (
    conversation TEXT NOT NULL,
    day          TEXT NOT NULL,
    person       TEXT NOT NULL,
    model        TEXT NOT NULL,
    name         TEXT NOT NULL,
    tokens       INTEGER NOT NULL,
    unpriced     INTEGER NOT NULL,
    cost         REAL NOT NULL,
    PRIMARY KEY (day, conversation, person, model)
) STRICT, WITHOUT ROWID;

CREATE TABLE budget_marks (
    key    TEXT PRIMARY KEY,
    extra  REAL NOT NULL,
    warned INTEGER NOT NULL
) STRICT;
