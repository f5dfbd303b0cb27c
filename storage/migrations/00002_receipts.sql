-- +goose Up

-- Requests that have been taken and not yet answered. Those found at a start were cut off.
CREATE TABLE receipts (
    key  TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;
