package datastore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/usererror"
)

// Backup writes a compact copy of the gallery, as of one moment, to a new file.
// The file appears only when it is complete. The partial copies that killed
// backups left in its directory are removed first.
func (s *Store) Backup(ctx context.Context, path string) error {
	atomicfile.RemoveAbandoned(filepath.Dir(path), "-journal")
	err := atomicfile.WriteFile(path, atomicfile.Options{Private: true, NoReplace: true}, func(partial *os.File) error {
		absolutePath, err := filepath.Abs(partial.Name())
		if err == nil {
			err = s.retryWhileLocked(ctx, time.Now(), func() error {
				// On BSD and NFS, SQLite's lock on the copy would conflict with atomicfile's.
				_, err := s.db.ExecContext(ctx, "VACUUM INTO ?", formatURI(absolutePath, "nolock=1"))
				return translateError(err)
			})
		}
		if err != nil {
			return fmt.Errorf("copying %s to %s: %w", s.path, path, err)
		}
		return nil
	})
	if errors.Is(err, fs.ErrExist) {
		return usererror.Hint(err, "a backup never overwrites; choose another name")
	}
	return err
}
