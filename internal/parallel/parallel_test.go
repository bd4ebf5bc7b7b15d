package parallel

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachVisitsEveryIndexOnce(t *testing.T) {
	visits := make([]int, 1000)
	Each(len(visits), func(_, i int) { visits[i]++ })
	if slices.Min(visits) != 1 || slices.Max(visits) != 1 {
		t.Errorf("visits range from %d to %d", slices.Min(visits), slices.Max(visits))
	}
}

func TestLoopsInARowAndWithinLoopsNeverShareAWorker(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	var sum func(depth int) int
	sum = func(depth int) (total int) {
		if depth == 0 {
			return 1
		}
		held, sums := make([]atomic.Bool, Workers()), make([]int, Workers())
		Each(5, func(worker, _ int) {
			if held[worker].Swap(true) {
				t.Errorf("two calls hold worker %d", worker)
			}
			sums[worker] += sum(depth - 1)
			held[worker].Store(false)
		})
		for _, s := range sums {
			total += s
		}
		return total
	}
	for range 200 {
		if got := sum(3); got != 125 {
			t.Fatalf("%d calls were made, expected 125", got)
		}
	}
	if !Idle() {
		t.Error("the cores are not idle afterwards")
	}
}

func TestHelpersEndWhileTheClockStandsStill(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	synctest.Test(t, func(t *testing.T) { // which returns only once they have
		var calls atomic.Int64
		if Each(100, func(_, _ int) { calls.Add(1) }); calls.Load() != 100 {
			t.Errorf("%d calls were made", calls.Load())
		}
	})
}

func TestAPanicEndsTheLoop(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	var calls atomic.Int64
	defer func() {
		before := calls.Load()
		if time.Sleep(5 * time.Millisecond); recover() == nil || calls.Load() != before {
			t.Errorf("%d calls followed the panic", calls.Load()-before)
		}
	}()
	Each(math.MaxInt32, func(worker, _ int) {
		if calls.Add(1); worker == 0 {
			panic("broken")
		}
	})
}

func TestForStops(t *testing.T) {
	broken := errors.New("broken")
	if err := For(t.Context(), 1<<40, func(_, _ int) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("failing work: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := For(ctx, 1<<40, func(_, _ int) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled work: %v", err)
	}
}

func TestMapKeepsOrderAndStopsAnEndlessInput(t *testing.T) {
	naturals := func(yield func(int) bool) {
		for i := 0; yield(i); {
			i++
		}
	}
	next := 0
	for square := range Map(naturals, func(i int) int { return i * i }) {
		if square != next*next {
			t.Fatalf("value %d is %d", next, square)
		}
		if next++; next == 500 {
			break
		}
	}
}
