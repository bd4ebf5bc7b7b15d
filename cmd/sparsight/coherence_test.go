package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/cli"
	"github.com/sparsight/sparsight/internal/synth"
)

func TestALargerWeightLowersTheModelsCoherence(t *testing.T) {
	t.Chdir(t.TempDir())
	run := func(line string) []byte {
		var stdout, stderr bytes.Buffer
		if code := cli.Run(t.Context(), strings.Fields("sparsight "+line), nil, &stdout, &stderr); code != 0 {
			t.Fatalf("%s: exit %d: %s", line, code, &stderr)
		}
		return stdout.Bytes()
	}
	for n := range 12 {
		path := fmt.Sprintf("faces/p%d/%d.png", n%4, n)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, synth.PNG(synth.Face(n%4, n/4, synth.None)), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, features := range []string{"patches --dims 12", "pixels --dims 56"} {
		run("enroll faces --crop none --features " + features)
		for _, penalty := range []string{"--regularizer sfn", "--regularizer vnd", "--regularizer ldd", "--method ramc"} {
			last := 2.0
			for _, weight := range []string{"0", "0.3", "3"} {
				run("train --weight " + weight + " " + penalty)
				var stats struct {
					Average float64 `json:"average_coherence"`
				}
				if err := json.Unmarshal(run("dict stats --format json"), &stats); err != nil {
					t.Fatal(err)
				}
				if stats.Average > 0.998*last {
					t.Errorf("%s, %s: weight %s takes the coherence from %v to %v", features, penalty, weight, last, stats.Average)
				}
				last = stats.Average
			}
		}
	}
}
