-- Format 2 of a sparsight gallery, which docs/storage.md describes. These tables
-- are as in format 1; cache.sql has those that are derived from them.

-- The column "changes" is no longer used.
CREATE TABLE gallery (
    id       INTEGER PRIMARY KEY CHECK (id = 1),
    revision INTEGER NOT NULL DEFAULT 0,
    epoch    INTEGER NOT NULL DEFAULT 0,
    changes  INTEGER NOT NULL DEFAULT 0,
    recipe   TEXT NOT NULL DEFAULT '{}',
    settings TEXT NOT NULL DEFAULT '{}'
) STRICT;
INSERT INTO gallery (id) VALUES (1);

CREATE TABLE classes (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    label    TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL
) STRICT;

CREATE TABLE samples (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    class INTEGER NOT NULL REFERENCES classes,
    name  TEXT NOT NULL,
    hash  BLOB NOT NULL UNIQUE
) STRICT;
CREATE INDEX samples_by_class ON samples (class);

CREATE TABLE contents (
    sample  INTEGER PRIMARY KEY REFERENCES samples,
    padding BLOB NOT NULL,
    data    BLOB NOT NULL
) STRICT;
