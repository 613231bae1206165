package proc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

const parentRole = "be-the-parent"

// family is a child that leaves a stubborn grandchild. Both hold descriptor 3,
// so its other end reads EOF exactly when both are gone.
func family(held *os.File) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", `(trap '' TERM; echo up >&3; exec sleep 300) & wait`)
	cmd.ExtraFiles = []*os.File{held}
	return cmd
}

func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == parentRole {
		panic(Run(context.Background(), family(os.Stdout)))
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectNoSurvivor calls start, waits for the family, calls what start returned and waits for the family's end.
func expectNoSurvivor(t *testing.T, start func(held *os.File) (end func())) {
	r, w, err := os.Pipe()
	check(t, err)
	defer r.Close()
	check(t, r.SetDeadline(time.Now().Add(time.Minute)))
	end := start(w)
	check(t, w.Close())
	_, err = bufio.NewReader(r).ReadString('\n')
	check(t, err)
	end()
	if _, err := io.ReadAll(r); err != nil {
		t.Fatalf("a process was left behind: %v", err)
	}
}

func TestNothingOutlivesTheParent(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			expectNoSurvivor(t, func(held *os.File) func() {
				parent := exec.Command(os.Args[0], parentRole)
				parent.Stdout = held
				parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				check(t, parent.Start())
				return func() {
					// To its whole group, as a terminal does.
					check(t, syscall.Kill(-parent.Process.Pid, signal))
					_ = parent.Wait()
				}
			})
		})
	}
}

func TestStopEndsGrandchildren(t *testing.T) {
	expectNoSurvivor(t, func(held *os.File) func() {
		p, err := Start(family(held), syscall.SIGTERM)
		check(t, err)
		return func() { check(t, errors.Join(p.Stop(), p.Stop())) }
	})
}

func TestAFailedStartQuotesTheChild(t *testing.T) {
	p, err := Start(exec.Command("/bin/sh", "-c", "echo disk is full >&2; exit 3"), syscall.SIGTERM)
	check(t, err)
	err = p.Await(t.Context(), func(context.Context) error { return io.EOF })
	if err == nil || !strings.Contains(err.Error(), "exit status 3:\ndisk is full") {
		t.Fatalf("got %v", err)
	}
}
