// Package proc runs child processes that cannot outlive this one, on Linux and macOS.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// watchdog leads the child's process group and blocks on a pipe from us. The
// kernel closes that pipe however we die, SIGKILL included. The script then
// asks the group to stop, allows the child 5 s and kills what is left.
// Linux's parent-death signal would reach neither grandchildren nor macOS.
const watchdog = `trap '' HUP INT QUIT TERM
read -r child
read -r _
kill -"$1" 0
n=0
while [ $n -lt 50 ] && kill -0 "$child"; do sleep 0.1; n=$((n+1)); done
kill -9 0`

const (
	stopPatience  = 20 * time.Second
	startPatience = 3 * time.Minute
)

// Process is a running child. It has a process group of its own, so a
// terminal's Ctrl-C reaches only us and we choose the order of shutdown.
type Process struct {
	cmd      *exec.Cmd
	guard    *exec.Cmd
	lifeline io.Closer
	stop     syscall.Signal
	output   tail
	exited   chan struct{}
	err      error // set before exited is closed
}

// Start starts cmd, which the signal stop ends cleanly. The end of its output
// is kept for error messages.
func Start(cmd *exec.Cmd, stop syscall.Signal) (*Process, error) {
	guard := exec.Command("/bin/sh", "-c", watchdog, "ticketsift-watchdog", strconv.Itoa(int(stop)))
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, guard: guard, lifeline: lifeline, stop: stop, exited: make(chan struct{})}

	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, guard.Process.Pid
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.WaitDelay = 2 * time.Second
	if err := cmd.Start(); err != nil {
		p.killGroup()
		return nil, err
	}
	// Without the id the watchdog still kills the group, only with no grace.
	_, _ = fmt.Fprintln(lifeline, cmd.Process.Pid)
	go func() {
		p.err = cmd.Wait()
		p.killGroup()
		close(p.exited)
	}()
	return p, nil
}

// Run runs cmd to its end, or stops it when ctx is done.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	p, err := Start(cmd, syscall.SIGTERM)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return errors.Join(ctx.Err(), p.Stop())
	case <-p.exited:
	}
	if p.err != nil {
		return p.failure()
	}
	return nil
}

// Await polls ready until it succeeds. If it never does, the process is stopped.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return p.failure()
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("waiting for %s: %w (%w)", p.name(), ctx.Err(), err), p.Stop())
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// Stop ends the process and its descendants, and waits for them. It may be called twice.
func (p *Process) Stop() error { return p.StopWith(p.stop) }

// StopWith is Stop with another signal.
func (p *Process) StopWith(signal syscall.Signal) error {
	_ = p.cmd.Process.Signal(signal) // fails only if it has already ended
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopPatience):
		_ = p.cmd.Process.Kill()
		<-p.exited
		return fmt.Errorf("%s did not stop within %s and was killed", p.name(), stopPatience)
	}
}

// killGroup is safe from a reused id: the group's leader is not yet reaped.
func (p *Process) killGroup() {
	_ = syscall.Kill(-p.guard.Process.Pid, syscall.SIGKILL)
	_ = p.lifeline.Close()
	_ = p.guard.Wait()
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

func (p *Process) failure() error {
	return fmt.Errorf("%s ended with %s:\n%s", p.name(), p.cmd.ProcessState, p.output.String())
}

// tail keeps the last bytes written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(b []byte) (int, error) {
	const keep = 1500
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, b...)
	t.data = t.data[max(0, len(t.data)-keep):]
	return len(b), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.data), ""))
}
