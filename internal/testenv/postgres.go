package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"ticketsift/internal/devstack"
)

// shared is the test binary's one server, started by the first call of Database.
var shared struct {
	inMain    bool
	once      sync.Once
	dir       string
	server    *devstack.Postgres
	err       error
	databases atomic.Int64
}

// Main is the TestMain of a package that calls Database. It runs the tests,
// removes the shared server and exits.
func Main(m *testing.M) {
	shared.inMain = true
	code := m.Run()
	var err error
	if shared.server != nil {
		err = shared.server.Crash() // its data is not worth a checkpoint
	}
	if err = errors.Join(err, os.RemoveAll(shared.dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Database returns the URL of a new, empty database on the shared server.
func Database(t testing.TB) string {
	t.Helper()
	if !shared.inMain {
		t.Fatal("this package needs: func TestMain(m *testing.M) { testenv.Main(m) }")
	}
	shared.once.Do(func() {
		if shared.dir, shared.err = os.MkdirTemp("", "ticketsift-test-"); shared.err == nil {
			shared.server, shared.err = devstack.StartScratchPostgres(context.Background(), shared.dir, os.Stderr)
		}
	})
	must(t, shared.err)
	name := fmt.Sprintf("test_%d", shared.databases.Add(1))
	must(t, shared.server.CreateDatabase(t.Context(), name))
	return shared.server.URL(name)
}

// PostgresServer is a server that one test may crash or reconfigure.
type PostgresServer struct {
	t      testing.TB
	server *devstack.Postgres
}

// Postgres starts a server of the test's own.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	server, err := devstack.StartScratchPostgres(t.Context(), t.TempDir(), os.Stderr)
	must(t, err)
	s := &PostgresServer{t, server}
	t.Cleanup(s.Crash)
	return s
}

// URL names an empty database, as a superuser. It stays the same across Crash and Start.
func (s *PostgresServer) URL() string { return s.server.URL("postgres") }

// Crash ends the server abruptly. What was committed survives.
func (s *PostgresServer) Crash() {
	s.t.Helper()
	must(s.t, s.server.Crash())
}

// Start brings the server back after Crash and waits for its recovery.
func (s *PostgresServer) Start() {
	s.t.Helper()
	must(s.t, s.server.Start(s.t.Context()))
}
