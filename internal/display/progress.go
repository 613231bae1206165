package display

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

// Progress shows how far a job has come and the time left: on one line
// of a terminal, and elsewhere as a line every ten seconds.
type Progress struct {
	out          *os.File
	label        string
	terminal     bool
	began, shown time.Time
	// first is where the job stood at the first update, since a resumed one doesn't start at 0.
	first uint64
}

// NewProgress shows nothing until the first update.
func NewProgress(out *os.File, label string) *Progress {
	return &Progress{out: out, label: label, terminal: term.IsTerminal(int(out.Fd()))}
}

// Update takes the current figures. It is not safe for concurrent use.
func (p *Progress) Update(done, total uint64) {
	now := time.Now()
	if p.began.IsZero() {
		p.began, p.first = now, done
	}
	if !p.terminal && now.Sub(p.shown) < 10*time.Second {
		return
	}
	p.shown = now
	line := fmt.Sprintf("%s: %d of %d (%d%%)", p.label, done, total, 100*done/max(total, 1))
	if done > p.first && done < total {
		left := time.Duration(float64(now.Sub(p.began)) * float64(total-done) / float64(done-p.first))
		line += fmt.Sprintf(", about %s left", left.Round(time.Second))
	}
	if p.terminal {
		fmt.Fprint(p.out, "\r\x1b[K", line)
	} else {
		fmt.Fprintln(p.out, line)
	}
}

// Close clears the line.
func (p *Progress) Close() {
	if p.terminal {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
