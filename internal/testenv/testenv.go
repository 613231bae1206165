// Package testenv gives tests real Postgres, PgBouncer and NATS servers on
// loopback. A server that cannot start fails the test, and each is stopped
// when its test ends.
package testenv

import (
	"testing"
	"time"

	"ticketsift/internal/devstack/proc"
)

// Eventually polls until done reports true, and fails the test after a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %s", what)
		}
		time.Sleep(pause)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freePort(t testing.TB) int {
	t.Helper()
	port, err := proc.FreePort()
	must(t, err)
	return port
}
