package parallel

import (
	"iter"
	"sync"
)

// Map yields work(v) for each v of in, in order. It reads only a few values
// ahead of its consumer, so memory stays bounded however long in is. When the
// consumer stops, Map waits for the work in progress.
func Map[In, Out any](in iter.Seq[In], work func(In) Out) iter.Seq[Out] {
	return func(yield func(Out) bool) {
		type job struct {
			value  In
			result chan Out
		}
		activeCount.Add(1)
		defer activeCount.Add(-1)
		var running sync.WaitGroup
		defer running.Wait()
		jobs, stop := make(chan job), make(chan struct{})
		defer close(stop)
		results := make(chan chan Out, 4*Workers())
		for range Workers() {
			running.Go(func() {
				for j := range jobs {
					j.result <- work(j.value)
				}
			})
		}
		running.Go(func() {
			defer close(results)
			defer close(jobs)
			for v := range in {
				j := job{v, make(chan Out, 1)}
				select {
				case results <- j.result:
					jobs <- j
				case <-stop:
					return
				}
			}
		})
		for result := range results {
			if !yield(<-result) {
				return
			}
		}
	}
}
