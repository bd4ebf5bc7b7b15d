package server

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

// startARServer serves shots 1-4 and 14-17 of the AR crops, and returns the others, most
// of them disguised, as queries.
func startARServer(b *testing.B) (s *testServer, queries [][]byte) {
	paths, _ := filepath.Glob(filepath.Join(realdata.Path(b, "AR"), "?-???-??.bmp"))
	var enrolled []source.Source
	for _, path := range paths {
		data, err := os.ReadFile(path)
		requireNoError(b, err)
		name := filepath.Base(path)
		if shot := name[6:8]; shot <= "04" || "14" <= shot && shot <= "17" {
			enrolled = append(enrolled, source.Bytes(name, name[:5], data))
		} else {
			queries = append(queries, data)
		}
	}
	s = startServer(b)
	_, err := s.openGallery().Enroll(b.Context(), enrolled...)
	requireNoError(b, err)
	requireNoError(b, s.gallery.Use(b.Context(), func(g *pipeline.Gallery) error {
		_, err := g.Model(b.Context())
		return err
	}))
	return s, queries
}

// BenchmarkAR's clients share the process, so its figures include their work.
func BenchmarkAR(b *testing.B) {
	s, queries := startARServer(b)
	query := func(i int) []byte { return queries[i*7%len(queries)] } // a short run still meets every kind of shot
	b.Run("batch-without-http", func(b *testing.B) {
		batch := make([]source.Source, b.N)
		for i := range batch {
			batch[i] = source.Bytes("query", "", query(i))
		}
		requireNoError(b, s.gallery.Use(b.Context(), func(g *pipeline.Gallery) error {
			for _, err := range g.ClassifyAll(b.Context(), source.Join(batch...), pipeline.Query{}) {
				requireNoError(b, err)
			}
			return nil
		}))
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "images/s")
	})
	for _, c := range []struct{ clients, changeEvery int }{{1, 0}, {64, 0}, {64, 300}} {
		b.Run(fmt.Sprintf("clients=%d/change-every=%d", c.clients, c.changeEvery), func(b *testing.B) {
			heap := measureLiveHeap()
			b.ResetTimer()
			var sent atomic.Int64
			var clients sync.WaitGroup
			for range c.clients {
				clients.Go(func() {
					for i := int(sent.Add(1)); i <= b.N; i = int(sent.Add(1)) {
						s.call(post, "/classify", query(i)).expectOK()
						if c.changeEvery > 0 && i%c.changeEvery == 0 {
							s.enrollAndRemove(fmt.Sprint("guest", i), i)
						}
					}
				})
			}
			clients.Wait()
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "images/s")
			b.ReportMetric(float64(measureLiveHeap()-heap)/1e6, "MB-kept")
		})
	}
}
