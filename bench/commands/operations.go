package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/evaluate"
	"github.com/sparsight/sparsight/pipeline/source"
)

// An operation is the same work for each interface. call and requests are nil where
// the interface lacks it.
type operation struct {
	name     string
	commands [][]string
	call     func(context.Context, libraryDriver) error
	requests []request
}

// listOperations returns the operations in an order in which each finds the gallery that it needs.
func listOperations(w workspace) []operation {
	return slices.Concat(listRecognitionOperations(w), listFaceOperations(w), listGalleryOperations(w), listResearchOperations(w))
}

func listRecognitionOperations(w workspace) []operation {
	probes, claim, firstProbe := openSource(w.probes), formatLabel(0), filepath.Join(w.probes, "0.jpg")
	var enrolments []request
	for class := range w.classCount {
		enrolments = append(enrolments, newPost("/enroll?label="+formatLabel(class), listFiles(filepath.Join(w.people, formatLabel(class)))...))
	}
	return []operation{{
		"enroll", [][]string{{"enroll", w.people, "--features", w.features}},
		func(ctx context.Context, d libraryDriver) error { return getError(d.Enroll(ctx, openSource(w.people))) },
		enrolments,
	}, {
		"train", [][]string{{"train"}},
		func(ctx context.Context, d libraryDriver) error { return getError(d.Train(ctx, classify.Settings{})) },
		[]request{newPost("/classify", firstProbe)}, // the server trains at its first query
	}, {
		"classify, one probe", [][]string{{"classify", firstProbe}},
		func(ctx context.Context, d libraryDriver) error { return d.classifyFile(ctx, firstProbe) },
		[]request{newPost("/classify", firstProbe)},
	}, {
		"classify", [][]string{{"classify", w.probes}},
		func(ctx context.Context, d libraryDriver) error { return d.classifyFile(ctx, w.probes) },
		w.postProbes("/classify"),
	}, {
		"classify a video", [][]string{{"classify", w.video}},
		func(ctx context.Context, d libraryDriver) error { return d.classifyFile(ctx, w.video) },
		nil,
	}, {
		"classify --explain", [][]string{{"classify", w.probes, "--explain", w.getPath("explained")}},
		func(ctx context.Context, d libraryDriver) error {
			return drainResults(d.Explain(ctx, probes, pipeline.Query{}))
		},
		w.postProbes("/explain?picture=true"),
	}, {
		"verify", [][]string{{"verify", claim, w.probes}},
		func(ctx context.Context, d libraryDriver) error { return drainResults(d.Verify(ctx, claim, probes)) },
		w.postProbes("/verify?label=" + claim),
	}}
}

func listFaceOperations(w workspace) []operation {
	return []operation{{
		"detect", [][]string{{"detect", w.probes}},
		func(ctx context.Context, d libraryDriver) error {
			return drainResults(d.analyzer.Detect(ctx, openSource(w.probes), pipeline.Query{}))
		},
		w.postProbes("/detect"),
	}, {
		"cluster", [][]string{{"cluster", w.probes}},
		func(ctx context.Context, d libraryDriver) error {
			return getError(d.analyzer.Cluster(ctx, openSource(w.probes), pipeline.Query{}))
		},
		[]request{newPost("/cluster", listFiles(w.probes)...)},
	}, {
		"compare", [][]string{{"compare", w.pair[0], w.pair[1]}},
		func(ctx context.Context, d libraryDriver) error {
			return getError(d.analyzer.Compare(ctx, openSource(w.pair[0]), openSource(w.pair[1]), pipeline.Query{}))
		},
		[]request{newPost("/compare", w.pair[:]...)},
	}, {
		"models list", [][]string{{"models", "list"}}, nil, nil,
	}}
}

func listGalleryOperations(w workspace) []operation {
	probe, renamed, removed := filepath.Join(w.probes, "0.jpg"), formatLabel(1), formatLabel(2)
	return []operation{{
		"gallery list", [][]string{{"gallery", "list"}},
		func(ctx context.Context, d libraryDriver) error { return getError(d.List(ctx)) },
		[]request{{method: http.MethodGet, path: "/classes"}},
	}, {
		"gallery export", [][]string{{"gallery", "export", w.getPath("export.npz")}},
		func(ctx context.Context, d libraryDriver) error { return d.Export(ctx, io.Discard) },
		nil,
	}, {
		"gallery backup", [][]string{{"gallery", "backup", w.getPath("backup.db")}},
		func(ctx context.Context, d libraryDriver) error { return d.Backup(ctx, w.getPath("backup.db")) },
		nil,
	}, {
		"gallery check", [][]string{{"gallery", "check"}},
		func(ctx context.Context, d libraryDriver) error { return getError(d.Check(ctx)) },
		nil,
	}, {
		"gallery rename, then a query", [][]string{{"gallery", "rename", renamed, "renamed"}, {"classify", probe}},
		func(ctx context.Context, d libraryDriver) error {
			return errors.Join(d.Rename(ctx, renamed, "renamed", false), d.classifyFile(ctx, probe))
		},
		[]request{{method: http.MethodPost, path: "/rename", body: fmt.Sprintf(`{"from":%q,"to":"renamed"}`, renamed)}, newPost("/classify", probe)},
	}, {
		"gallery remove, then a query", [][]string{{"gallery", "remove", removed}, {"classify", probe}},
		func(ctx context.Context, d libraryDriver) error {
			return errors.Join(getError(d.Remove(ctx, removed)), d.classifyFile(ctx, probe))
		},
		[]request{{method: http.MethodDelete, path: "/classes?label=" + removed}, newPost("/classify", probe)},
	}}
}

func listResearchOperations(w workspace) []operation {
	plan := learners.Plan{Atoms: 128, Sparsity: 8, Iterations: 3}
	planFlags := []string{"--atoms", strconv.Itoa(plan.Atoms), "--sparsity", strconv.Itoa(plan.Sparsity), "--iterations", strconv.Itoa(plan.Iterations)}
	recovery := learners.PaperRecovery()
	recovery.Trials, recovery.Iterations = max(w.classCount/10, 1), 10
	return []operation{{
		"evaluate", [][]string{{"evaluate", w.people, "--folds", strconv.Itoa(shotCount), "--features", w.features}},
		func(ctx context.Context, _ libraryDriver) error {
			return getError(evaluate.Run(ctx, w.people, evaluate.Protocol{Folds: shotCount}, evaluate.Options{Features: []string{w.features}}))
		},
		nil,
	}, {
		"dict learn", [][]string{append([]string{"dict", "learn", "--learner", "ksvd", "--signals", w.signalsFile, "--out", w.getPath("learned.npy")}, planFlags...)},
		func(ctx context.Context, _ libraryDriver) error {
			return getError(learners.KSVD(plan).Learn(ctx, w.signals, nil))
		},
		nil,
	}, {
		"dict code", [][]string{{
			"dict", "code", "--coder", "omp", "--sparsity", strconv.Itoa(plan.Sparsity),
			"--dictionary", w.getPath("learned.npy"), "--signals", w.signalsFile, "--out", w.getPath("codes.npy"),
		}},
		func(ctx context.Context, _ libraryDriver) error {
			return getError(sparse.Encode(ctx, sparse.OMP{Sparsity: plan.Sparsity}, w.signals.RowRange(0, plan.Atoms), w.signals))
		},
		nil,
	}, {
		"dict stats", [][]string{{"dict", "stats", w.atomsFile}},
		func(ctx context.Context, _ libraryDriver) error {
			return getError(learners.ComputeStats(ctx, w.atoms, 1))
		},
		nil,
	}, {
		"dict recover", [][]string{{"dict", "recover", "--learner", "ksvd", "--trials", strconv.Itoa(recovery.Trials), "--iterations", strconv.Itoa(recovery.Iterations)}},
		func(ctx context.Context, _ libraryDriver) error {
			return getError(recovery.Run(ctx, func(plan learners.Plan) learners.Learner { return learners.KSVD(plan) }, func() {}))
		},
		nil,
	}, {
		"demo", [][]string{{"demo", "--out", w.getPath("demo")}}, nil, nil,
	}}
}

func (d libraryDriver) classifyFile(ctx context.Context, path string) error {
	return drainResults(d.ClassifyAll(ctx, openSource(path), pipeline.Query{}))
}

// postProbes returns a request for each probe.
func (w workspace) postProbes(path string) []request {
	return sliceutil.Map(listFiles(w.probes), func(file string) request { return newPost(path, file) })
}

func newPost(path string, files ...string) request {
	return request{method: http.MethodPost, path: path, files: files}
}

func openSource(path string) source.Source { return source.Open(path, source.Options{}) }

func listFiles(directory string) []string {
	paths, _ := filepath.Glob(filepath.Join(directory, "*.jpg")) // the pattern is valid
	return paths
}

func getError[T any](_ T, err error) error { return err }

func drainResults[T any](results iter.Seq2[T, error]) error {
	for _, err := range results {
		if err != nil {
			return err
		}
	}
	return nil
}
