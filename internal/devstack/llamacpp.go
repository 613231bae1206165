package devstack

import (
	"context"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"ticketsift/internal/devstack/proc"
)

func (m *Model) serveLlama(ctx context.Context, program, home, weights string) error {
	port, err := proc.FreePort()
	if err != nil {
		return err
	}
	// The key goes by file, because any local user can read a command line.
	cmd := exec.Command(program, "--model", weights, "--alias", m.Name,
		"--host", proc.Loopback, "--port", strconv.Itoa(port), "--api-key-file", filepath.Join(home, "key"),
		"--ctx-size", strconv.Itoa(contextTokens), "--threads", strconv.Itoa(threads()),
		"--parallel", strconv.Itoa(m.Parallel), "--no-slots")
	// It has nothing to save, and on a gentler signal it finishes its current batch first.
	if m.process, err = proc.Start(cmd, syscall.SIGKILL); err != nil {
		return err
	}
	root := "http://" + proc.Addr(port)
	m.BaseURL = root + "/v1"
	return m.process.Await(ctx, func(ctx context.Context) error { return call(ctx, root+"/health", nil) })
}
