-- The tables of format 2 that can be recomputed from those of schema.sql.

CREATE TABLE features (
    sample        INTEGER NOT NULL REFERENCES samples,
    feature_group TEXT NOT NULL,
    version       TEXT NOT NULL,
    padding       BLOB NOT NULL,
    data          BLOB NOT NULL,
    UNIQUE (sample, feature_group)
) STRICT;

CREATE TABLE model (
    id        INTEGER PRIMARY KEY CHECK (id = 1),
    separable INTEGER NOT NULL,
    header    BLOB NOT NULL,
    padding   BLOB NOT NULL,
    data      BLOB NOT NULL
) STRICT;

-- The samples that the model's shared record was estimated from.
CREATE TABLE contributors (
    sample INTEGER PRIMARY KEY REFERENCES samples
) STRICT;

CREATE TABLE class_models (
    class   INTEGER PRIMARY KEY REFERENCES classes,
    padding BLOB NOT NULL,
    data    BLOB NOT NULL
) STRICT;

CREATE INDEX classes_by_revision ON classes (revision);
