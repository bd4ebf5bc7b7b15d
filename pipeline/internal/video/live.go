package video

import (
	"context"
	"iter"
	"sync"
	"time"
)

const (
	// Frames are read ahead up to these limits, which lets the reader get past a camera's backlog.
	maxQueueBytes  = 32 << 20
	maxQueueLength = 1024
	// maxLiveLength is the number of frames by which the consumer may trail a live stream.
	maxLiveLength = 15

	// A stream is live if its last paceWindow frames took at least minLiveWait to
	// arrive, which is up to 128 frames a second. A piped recording has no such waits.
	paceWindow  = 64
	minLiveWait = 500 * time.Millisecond

	idleTickInterval = 500 * time.Millisecond
)

// DropLateFrames yields the frames of a pipe, in bounded memory. If they arrive in
// real time and the consumer falls behind, it drops the oldest. A recording that is
// piped at full speed loses none. While no frame arrives, it yields idle ticks.
// It does not wait for a blocked read when it ends.
func DropLateFrames(ctx context.Context, frames iter.Seq2[Frame, error]) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		q := &frameQueue{lastPush: time.Now()}
		q.changed.L = &q.mutex
		context.AfterFunc(ctx, func() { q.close(ctx.Err()) })
		go q.fill(frames)
		for frame, ok := q.pop(); ok && ctx.Err() == nil; frame, ok = q.pop() {
			if !yield(frame, nil) {
				return
			}
		}
		if err := q.close(ctx.Err()); err != nil {
			yield(Frame{}, err)
		}
	}
}

type frameQueue struct {
	mutex    sync.Mutex
	changed  sync.Cond
	frames   []Frame
	size     int // in bytes
	lastPush time.Time
	isClosed bool
	err      error
}

func (q *frameQueue) fill(frames iter.Seq2[Frame, error]) {
	var waits [paceWindow]time.Duration
	var totalWait time.Duration
	var readStart time.Time
	for frame, err := range frames {
		if err != nil {
			_ = q.close(err)
			return
		}
		if wait := &waits[frame.Index%paceWindow]; frame.Index > 0 { // the first wait is start-up time
			totalWait -= *wait
			*wait = min(time.Since(readStart), minLiveWait/4) // one pause does not make a stream live
			totalWait += *wait
		}
		if frame.IsLive = totalWait >= minLiveWait; !q.push(frame) {
			return
		}
		readStart = time.Now()
	}
	_ = q.close(nil)
}

// push makes room by dropping frames if the stream is live, and otherwise by waiting. It returns false once q is closed.
func (q *frameQueue) push(frame Frame) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for !q.isClosed && (q.size >= maxQueueBytes || len(q.frames) >= maxQueueLength || frame.IsLive && len(q.frames) >= maxLiveLength) {
		if frame.IsLive {
			q.removeOldest()
		} else {
			q.changed.Wait()
		}
	}
	q.frames, q.size = append(q.frames, frame), q.size+len(frame.Data)
	q.lastPush = time.Now()
	q.changed.Broadcast()
	return !q.isClosed
}

// pop waits for a frame, or returns an idle tick. It returns false once q is closed and empty.
func (q *frameQueue) pop() (Frame, bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	deadline := time.Now().Add(idleTickInterval)
	timer := time.AfterFunc(idleTickInterval, func() {
		q.mutex.Lock() // so that the wake-up cannot precede the wait
		defer q.mutex.Unlock()
		q.changed.Broadcast()
	})
	defer timer.Stop()
	for len(q.frames) == 0 {
		if q.isClosed {
			return Frame{}, false
		}
		if !time.Now().Before(deadline) {
			return Frame{IsLive: true, Idle: time.Since(q.lastPush)}, true
		}
		q.changed.Wait()
	}
	q.changed.Broadcast()
	return q.removeOldest(), true
}

func (q *frameQueue) removeOldest() Frame {
	frame := q.frames[0]
	q.frames[0] = Frame{} // for the garbage collector
	q.frames, q.size = q.frames[1:], q.size-len(frame.Data)
	return frame
}

// close ends the stream, and returns the first error that any call has been given.
func (q *frameQueue) close(err error) error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.isClosed = true; q.err == nil {
		q.err = err
	}
	q.changed.Broadcast()
	return q.err
}
