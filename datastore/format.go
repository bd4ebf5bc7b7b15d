package datastore

import (
	"context"
	_ "embed" // for the schema
	"errors"
	"fmt"
	"io/fs"

	"github.com/sparsight/sparsight/internal/usererror"
)

// Format is the version of the file layout that this package writes. It also reads
// format 1, which it migrates along with the first change.
const Format = 2

const (
	applicationID = 0x53505253 // "SPRS"
	pageSize      = 4096
)

var (
	//go:embed schema.sql
	primarySchema string
	//go:embed cache.sql
	cacheSchema string
)

// createSchema turns an empty database into a gallery.
func (t *tx) createSchema() {
	t.execScript(primarySchema + cacheSchema + fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d;", applicationID, Format))
}

// migrate brings the file to [Format], as part of the transaction. The formats
// differ only in their caches, so those of format 1 are dropped.
func (t *tx) migrate() {
	if t.format == Format {
		return
	}
	t.fail(t.checkFormat())
	t.execScript("DROP TABLE features; DROP TABLE class_models; DROP TABLE model;" + cacheSchema + fmt.Sprintf("PRAGMA user_version = %d;", Format))
	t.format = Format
}

// hasCache reports whether the tables of cache.sql can be read.
func (t *tx) hasCache() bool { return t.format == Format }

// checkFormat returns why the file is not a gallery that this package reads:
// [fs.ErrNotExist] for an empty database, [ErrNotGallery] or [ErrNewer].
func (t *tx) checkFormat() error {
	var application, schemaChanges int
	t.queryRow("PRAGMA application_id", nil, &application)
	t.queryRow("PRAGMA schema_version", nil, &schemaChanges)
	switch {
	case t.err != nil:
		return t.err
	case application == 0 && schemaChanges == 0:
		return fs.ErrNotExist
	case application != applicationID || t.format < 1:
		return ErrNotGallery
	case t.format > Format:
		return usererror.Hint(fmt.Errorf("%w (format %d; this one reads %d)", ErrNewer, t.format, Format), "upgrade sparsight")
	}
	return nil
}

// checkHeader refuses a file that is certainly not a gallery, without writing to
// it: an ordinary connection would recover or checkpoint another program's
// database. It takes no lock, so it leaves any other error to that connection.
func checkHeader(ctx context.Context, absolutePath string, info fs.FileInfo) error {
	const minDatabaseSize = 512 // SQLite treats some shorter files as empty
	switch {
	case !info.Mode().IsRegular() || info.Size() > 0 && info.Size() < minDatabaseSize:
		return ErrNotGallery
	case info.Size() == 0:
		return nil
	}
	db := openDatabase(absolutePath, "mode=ro&immutable=1")
	defer db.Close()
	t, err := beginTx(ctx, db, true)
	if err == nil {
		err = t.run(func(t *tx) { t.fail(t.checkFormat()) })
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ErrNotGallery // a database with no tables
	case errors.Is(err, ErrNotGallery) || errors.Is(err, ErrNewer):
		return err
	}
	return nil
}
