//go:build unix

package main

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sparsight/sparsight/internal/synth"
)

// writeFaceArchive writes faces.zip, in a new working directory.
func writeFaceArchive(t *testing.T, images int) {
	t.Chdir(t.TempDir())
	t.Setenv("SPARSIGHT_DB", "")
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	file, err := os.Create("faces.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	archive := zip.NewWriter(file)
	defer archive.Close()
	for i := range images {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: fmt.Sprintf("p%d/%d.png", i%2, i)})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write(synth.PNG(synth.Face(i%2, i, synth.None))); err != nil {
			t.Fatal(err)
		}
	}
}

func TestInterruptedEnrolmentCanBeFinished(t *testing.T) {
	const images = 400
	writeFaceArchive(t, images)
	var stderr strings.Builder
	first := exec.Command("sparsight", "enroll", "faces.zip", "--jobs", "1")
	first.Stderr = &stderr
	if err := first.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan error, 1)
	go func() { exited <- first.Wait() }()
	for len(exited) == 0 {
		if made, _ := filepath.Glob("gallery.db*"); len(made) > 0 {
			_ = first.Process.Signal(os.Interrupt)
			break
		}
		time.Sleep(time.Millisecond)
	}
	if <-exited == nil {
		t.Skip("the enrolment finished before the signal came")
	}
	if code := first.ProcessState.ExitCode(); code != 1 || !strings.Contains(stderr.String(), "interrupted\nhint: ") {
		t.Errorf("exit %d, %q", code, &stderr)
	}

	out, err := exec.Command("sparsight", "enroll", "faces.zip", "--format", "json").Output()
	if err != nil {
		t.Fatal(err)
	}
	var report struct{ Added, Known, Samples int }
	if err := json.Unmarshal(out, &report); err != nil || report.Added+report.Known != images || report.Samples != images {
		t.Errorf("the second run gave %s", out)
	}
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	writeFaceArchive(t, 2)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	var stderr strings.Builder
	for _, command := range []string{"enroll", "classify"} {
		run := exec.Command("sparsight", command, "faces.zip", "--quiet")
		run.Stdout, run.Stderr = writer, &stderr
		if err := run.Run(); err != nil || stderr.Len() > 0 {
			t.Errorf("%s: %v, %q", command, err, &stderr)
		}
	}
}
