package testenv

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"ticketsift/internal/devstack/proc"
)

const pgBouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = %s
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 3
max_client_conn = 500
server_login_retry = 1
ignore_startup_parameters = extra_float_digits
`

// PgBouncer puts a real PgBouncer in front of the database, in transaction
// mode with three backends, and returns the URL that goes through it.
func PgBouncer(t testing.TB, databaseURL string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		// Debian puts it in a directory that only root has on PATH.
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			t.Fatal("pgbouncer is not installed: run `make test-deps`")
		}
	}
	u, err := url.Parse(databaseURL)
	must(t, err)
	// Not t.TempDir, whose parent would be closed to PgBouncer's account.
	dir, err := os.MkdirTemp("", "ticketsift-pgbouncer-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })

	port := freePort(t)
	users, config := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	password, _ := u.User.Password()
	must(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", u.User.Username(), password), 0o600))
	must(t, os.WriteFile(config, fmt.Appendf(nil, pgBouncerConfig, u.Hostname(), u.Port(), proc.Loopback, port, users), 0o600))

	cmd := exec.Command(program, config)
	must(t, proc.DropRoot(cmd, dir, users, config))
	// Versions differ on which gentler signal waits for clients.
	process, err := proc.Start(cmd, syscall.SIGKILL)
	must(t, err)
	t.Cleanup(func() { must(t, process.Stop()) })

	u.Host = proc.Addr(port)
	db, err := sql.Open("postgres", u.String())
	must(t, err)
	defer db.Close()
	must(t, process.Await(t.Context(), db.PingContext))
	return u.String()
}
