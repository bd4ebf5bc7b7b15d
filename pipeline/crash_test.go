//go:build unix

package pipeline_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/pipeline"
)

// These tests do harm to a process, so they run this binary again as that
// process, with a hardship and a list of jobs.
const childVariable = "SPARSIGHT_TEST_CHILD"

func TestMain(m *testing.M) {
	if path := os.Getenv(childVariable); path != "" {
		check(hardships[os.Args[1]](path))
		g, err := pipeline.Open(context.Background(), path, pipeline.Options{})
		check(err)
		for _, job := range os.Args[2:] {
			fmt.Printf("%s: %v\n", job, jobs[job](context.Background(), g))
		}
		return
	}
	m.Run()
}

var jobs = map[string]func(context.Context, *pipeline.Gallery) error{
	"enroll": func(ctx context.Context, g *pipeline.Gallery) error {
		_, err := g.Enroll(ctx, drawPeople(4, 6, 2))
		return err
	},
	"train": func(ctx context.Context, g *pipeline.Gallery) error {
		_, err := g.Train(ctx, classify.Settings{Atoms: 1})
		return err
	},
	"remove": func(ctx context.Context, g *pipeline.Gallery) error {
		_, err := g.Remove(ctx, label(2))
		return err
	},
	"classify a crop": func(ctx context.Context, g *pipeline.Gallery) error {
		crop, err := g.Crop(ctx, 3)
		if err != nil {
			return err
		}
		answers, err := g.Classify(ctx, crop)
		if err == nil && answers[0].Label != "Sánchez" {
			err = errors.New("wrong answer")
		}
		return err
	},
	"classify": func(ctx context.Context, g *pipeline.Gallery) error {
		answers, err := g.Classify(ctx, drawPattern(3, 9))
		if err == nil && answers[0].Candidates[0].Label != label(3) {
			err = errors.New("wrong answer")
		}
		return err
	},
}

var hardships = map[string]func(path string) error{
	// The process dies as soon as a commit has begun to overwrite the file.
	"kill": func(path string) error {
		long := time.Unix(1e9, 0)
		err := os.Chtimes(path, long, long)
		go func() {
			for {
				if info, err := os.Stat(path); err == nil && !info.ModTime().Equal(long) {
					check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
				}
			}
		}()
		return err
	},
	// No file can grow past the gallery's present size.
	"full": func(path string) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		var limit syscall.Rlimit
		setLimit(&limit.Cur, info.Size())
		limit.Max = limit.Cur
		return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
	},
	// Permissions do not bind root.
	"unprivileged": func(path string) error {
		if os.Getuid() != 0 {
			return nil
		}
		return errors.Join(os.Chmod(filepath.Dir(filepath.Dir(path)), 0o755), syscall.Setuid(65534))
	},
}

// setLimit spans the systems, whose limits differ in sign.
func setLimit[T int64 | uint64](limit *T, value int64) { *limit = T(value) }

func runChildProcess(t *testing.T, path string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), childVariable+"="+path, "GOMAXPROCS=2", "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// createUntrainedGallery returns the file of a gallery that has no model yet.
func createUntrainedGallery(t *testing.T) []byte {
	path := newPath(t)
	enroll(t, open(t, path, small), drawPeople(1, 3, 2))
	return read(t, path)
}

// expectIntact checks that a gallery is as [createUntrainedGallery] left it, and can do a job.
func expectIntact(t *testing.T, path, job string) {
	t.Helper()
	g := open(t, path, pipeline.Options{})
	if got := getInfo(t, g); got.Samples != 6 || got.Settings.Atoms != 0 {
		t.Errorf("%s was partly done: %+v", job, got)
	}
	must(t, errors.Join(jobs[job](t.Context(), g), jobs["classify"](t.Context(), g)))
	store, err := datastore.Open(t.Context(), path)
	must(t, err)
	defer store.Close()
	if faults, err := store.CheckIntegrity(t.Context()); err != nil || len(faults) > 0 {
		t.Errorf("after %s: %q, %v", job, faults, err)
	}
}

func TestKillInTheMiddleOfACommit(t *testing.T) {
	file := createUntrainedGallery(t)
	for _, job := range []string{"enroll", "train", "remove"} {
		t.Run(job, func(t *testing.T) {
			for range 20 {
				path := restore(t, file)
				out, err := runChildProcess(t, path, "kill", job)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
					t.Fatal(out)
				}
				if _, err := os.Stat(path + "-journal"); err == nil {
					expectIntact(t, path, job)
					return
				}
			}
			t.Skip("commits on this disk are too quick to be caught")
		})
	}
}

func TestFullDisk(t *testing.T) {
	path := restore(t, createUntrainedGallery(t))
	out, err := runChildProcess(t, path, "full", "enroll", "train", "classify")
	if err != nil || strings.Count(out, path+": disk") != 2 || !strings.Contains(out, "classify: <nil>") {
		t.Errorf("%v:\n%s", err, out)
	}
	expectIntact(t, path, "enroll")
}

func TestReadOnlyGalleryAnswers(t *testing.T) {
	file := createUntrainedGallery(t)
	for _, modes := range [][2]os.FileMode{{0o444, 0o777}, {0o444, 0o555}, {0o666, 0o555}} {
		path := restore(t, file)
		must(t, errors.Join(os.Chmod(path, modes[0]), os.Chmod(filepath.Dir(path), modes[1])))
		out, err := runChildProcess(t, path, "unprivileged", "enroll", "train", "remove", "classify")
		must(t, os.Chmod(filepath.Dir(path), 0o700))
		if err != nil || strings.Count(out, pipeline.ErrReadOnly.Error()) != 3 || !strings.Contains(out, "classify: <nil>") {
			t.Errorf("file %v in directory %v: %v:\n%s", modes[0], modes[1], err, out)
		}
		if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 || !bytes.Equal(read(t, path), file) {
			t.Errorf("file %v in directory %v was touched", modes[0], modes[1])
		}
	}
}

func TestReadOnlyFormat1Answers(t *testing.T) {
	file := read(t, "../testdata/format1.db")
	path := restore(t, file)
	must(t, errors.Join(os.Chmod(path, 0o444), os.Chmod(filepath.Dir(path), 0o755)))
	out, err := runChildProcess(t, path, "unprivileged", "train", "classify a crop")
	if err != nil || !strings.Contains(out, pipeline.ErrReadOnly.Error()) || !strings.Contains(out, "classify a crop: <nil>") || !bytes.Equal(read(t, path), file) {
		t.Errorf("%v:\n%s", err, out)
	}
}
