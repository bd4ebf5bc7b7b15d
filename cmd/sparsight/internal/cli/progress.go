package cli

import (
	"cmp"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// A progressBar keeps the last line of a terminal. A nil one shows nothing.
type progressBar struct {
	terminal io.Writer

	mu    sync.Mutex
	stage string
	total int
	bar   *progressbar.ProgressBar
}

func (p *progressBar) show(stage string, done, total int) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil || stage != p.stage || total != p.total {
		p.clear()
		p.stage, p.total = stage, total
		p.bar = progressbar.NewOptions(cmp.Or(total, -1), // -1 is a spinner
			progressbar.OptionSetWriter(p.terminal),
			progressbar.OptionSetDescription(stage),
			progressbar.OptionSetWidth(24),
			progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0), // or it redraws from a goroutine that outlives it
			progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set(done)
}

// erase blanks the line until there is more progress to show.
func (p *progressBar) erase() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
}

func (p *progressBar) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// wrapWriter returns a writer that erases the bar before each write to w, which is the same terminal.
func (p *progressBar) wrapWriter(w io.Writer) io.Writer { return erasingWriter{p, w} }

type erasingWriter struct {
	bar *progressBar
	w   io.Writer
}

func (e erasingWriter) Write(data []byte) (int, error) {
	e.bar.mu.Lock()
	defer e.bar.mu.Unlock()
	e.bar.clear()
	return e.w.Write(data)
}
