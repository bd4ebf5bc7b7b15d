package datastore

import (
	"context"
	"database/sql"
)

// tx is a transaction that remembers its first error. After one, statements do
// nothing, and the transaction is rolled back.
type tx struct {
	ctx      context.Context
	sql      *sql.Tx
	prepared map[string]*sql.Stmt
	format   int // of the file
	err      error
}

// beginTx starts a transaction that holds its lock, so that no statement of it
// fails with [ErrBusy].
func beginTx(ctx context.Context, db *sql.DB, readOnly bool) (*tx, error) {
	inner, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: readOnly})
	if err != nil {
		return nil, translateError(err)
	}
	t := &tx{ctx: ctx, sql: inner, prepared: map[string]*sql.Stmt{}}
	if t.queryRow("PRAGMA user_version", nil, &t.format); t.err != nil { // a reader locks at its first statement
		t.rollback()
		return nil, t.getError()
	}
	return t, nil
}

// run calls work, and commits unless the transaction has failed.
func (t *tx) run(work func(*tx)) error {
	defer t.rollback()
	if work(t); t.err == nil {
		t.fail(t.sql.Commit())
	}
	return t.getError()
}

// rollback does nothing after a commit.
func (t *tx) rollback() { _ = t.sql.Rollback() }

// getError prefers the context's error to the one that cancellation causes in the driver.
func (t *tx) getError() error {
	if t.err != nil && t.ctx.Err() != nil {
		return t.ctx.Err()
	}
	return t.err
}

// fail ends the transaction with err, unless that is nil.
func (t *tx) fail(err error) {
	if t.err == nil {
		t.err = translateError(err)
	}
}

// prepareStatement prepares a query once, and returns nil after an error.
func (t *tx) prepareStatement(query string) *sql.Stmt {
	if t.err == nil && t.prepared[query] == nil {
		stmt, err := t.sql.PrepareContext(t.ctx, query)
		t.prepared[query] = stmt
		t.fail(err)
	}
	if t.err != nil {
		return nil
	}
	return t.prepared[query]
}

// exec runs one statement, and returns the number of rows that it changed.
func (t *tx) exec(query string, args ...any) int {
	stmt := t.prepareStatement(query)
	if stmt == nil {
		return 0
	}
	result, err := stmt.ExecContext(t.ctx, args...)
	if t.fail(err); err != nil {
		return 0
	}
	rowCount, err := result.RowsAffected()
	t.fail(err)
	return int(rowCount)
}

// execScript runs several statements that take no arguments.
func (t *tx) execScript(statements string) {
	if t.err == nil {
		_, err := t.sql.ExecContext(t.ctx, statements)
		t.fail(err)
	}
}

// queryRows scans every row of a query into dst, and calls visit after each.
func (t *tx) queryRows(query string, args, dst []any, visit func()) {
	stmt := t.prepareStatement(query)
	if stmt == nil {
		return
	}
	rows, err := stmt.QueryContext(t.ctx, args...)
	if t.fail(err); err != nil {
		return
	}
	defer rows.Close()
	for t.err == nil && rows.Next() {
		if t.fail(rows.Scan(dst...)); t.err == nil {
			visit()
		}
	}
	t.fail(rows.Err())
}

// queryRow scans the result of a query that has at most one, and reports whether it had.
func (t *tx) queryRow(query string, args []any, dst ...any) (found bool) {
	t.queryRows(query, args, dst, func() { found = true })
	return found
}

// queryIDs returns the one integer column of a query.
func (t *tx) queryIDs(query string, args ...any) (ids []int64) {
	var id int64
	t.queryRows(query, args, []any{&id}, func() { ids = append(ids, id) })
	return ids
}

// hasRow reports whether a query has a result.
func (t *tx) hasRow(query string, args ...any) (found bool) {
	t.queryRow("SELECT EXISTS ("+query+")", args, &found)
	return found
}

// ownedBlob scans a blob without a second copy: the driver has made one already.
type ownedBlob []byte

func (b *ownedBlob) Scan(value any) error {
	*b, _ = value.([]byte)
	return nil
}
