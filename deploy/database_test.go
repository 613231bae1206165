//go:build deploy

package deploy

import (
	"crypto/rand"
	"maps"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ticketsift/internal/devstack/proc"
	"ticketsift/internal/llmtest"
	"ticketsift/internal/testenv"
)

// database is a server on which roles.sql was run, by an administrator who is no superuser.
// The role "reader" is an analyst.
type database struct {
	t   *testing.T
	url *url.URL
}

func newDatabase(t *testing.T) *database {
	superuser := testenv.Postgres(t).URL()
	u, err := url.Parse(superuser)
	must(t, err)
	const password = " PASSWORD 'test';"
	run(t, settings{}, "psql", superuser, "-Xc", "CREATE ROLE admin LOGIN CREATEDB CREATEROLE"+password)
	u.User = url.UserPassword("admin", "test")
	run(t, settings{}, "psql", u.String(), "-Xf", "roles.sql", "-c",
		"ALTER ROLE ticketsift_owner"+password+"ALTER ROLE ticketsift_app"+password+"CREATE ROLE reader LOGIN IN ROLE ticketsift_analyst"+password)
	u.Path = "ticketsift"
	return &database{t, u}
}

func (d *database) as(role string) string {
	u := *d.url
	u.User = url.UserPassword(role, "test")
	return u.String()
}

func (d *database) psql(role, statement string) *exec.Cmd {
	return tool(settings{}, "psql", d.as(role), "-XAtc", statement)
}

func (d *database) query(role, statement string) string {
	d.t.Helper()
	return strings.TrimSpace(succeed(d.t, d.psql(role, statement)))
}

func (d *database) migrate() {
	succeed(d.t, ticketsift(d.t, settings{"DATABASE_URL": d.as("ticketsift_owner")}, "migrate"))
}

// appSettings are those of a process with the least rights. Ticket 3 gets too low a confidence.
func appSettings(t *testing.T, db *database) (settings, *llmtest.Server) {
	provider := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if strings.Contains(r.Prompt, "20270000003") {
			return llmtest.With("confidence", "0.1")(r)
		}
		return llmtest.Right(r)
	})
	return settings{
		"DATABASE_URL": db.as("ticketsift_app"), "TICKETSIFT_MIGRATE": "false", "NATS_URL": testenv.NATS(t).URL(),
		"LLM_BASE_URL": provider.URL, "LLM_MODEL": "scripted", "TICKETSIFT_METRICS_ADDR": freeAddr(t),
	}, provider
}

func startService(t *testing.T, env settings, args ...string) *proc.Process {
	t.Helper()
	return start(t, ticketsift(t, env, args...), "http://"+env["TICKETSIFT_METRICS_ADDR"]+"/readyz")
}

func TestRoles(t *testing.T) {
	db := newDatabase(t)
	env, _ := appSettings(t, db)
	expectFailure(t, ticketsift(t, env, "worker"), "Run `ticketsift migrate`")
	expectFailure(t, ticketsift(t, env, "migrate"), "as the database's owner")
	db.migrate()

	startService(t, env, "worker", "--results")
	submit(t, env, 1, 10)
	web := maps.Clone(env)
	web["TICKETSIFT_METRICS_ADDR"], web["TICKETSIFT_HTTP_ADDR"], web["TICKETSIFT_TOKEN"] = freeAddr(t), freeAddr(t), rand.Text()
	startService(t, web, "serve")
	classify(t, web["TICKETSIFT_HTTP_ADDR"], web["TICKETSIFT_TOKEN"])
	for _, command := range []string{
		"show t3", "status", "review list", "review resolve t3 accept --revision=1 --by=mei",
		"replay --force", "erase t1", "prune --before=0s", "reconcile --fix",
	} {
		succeed(t, ticketsift(t, env, strings.Fields(command)...))
	}

	expect(t, "rows that an analyst sees", db.query("reader", "SELECT count(*) FROM ticket_classification"), "10")
	for _, refused := range []struct{ role, statement, message string }{
		{"reader", "SELECT text FROM ticketsift.tickets", "permission denied"},
		{"reader", "DELETE FROM ticket_classification", "permission denied"},
		{"ticketsift_app", "TRUNCATE ticketsift.tickets", "permission denied"},
		{"ticketsift_app", "CREATE TABLE ticketsift.other ()", "permission denied"},
		{"ticketsift_app", "DROP TABLE ticket_classification", "must be owner"},
	} {
		expectFailure(t, db.psql(refused.role, refused.statement), refused.message)
	}
}

// TestRestore follows docs/operations.md: a dump goes to a new server, and the stream supplies what came after it.
func TestRestore(t *testing.T) {
	const rows = "SELECT count(*), count(*) FILTER (WHERE status = 'needs_review') FROM ticket_classification"
	old := newDatabase(t)
	old.migrate()
	env, provider := appSettings(t, old)
	worker := startService(t, env, "worker")
	submit(t, env, 1, 20)
	dump := filepath.Join(t.TempDir(), "ticketsift.dump")
	run(t, settings{}, "pg_dump", "--format=custom", "--file", dump, old.as("ticketsift_owner"))
	submit(t, env, 21, 30)
	succeed(t, ticketsift(t, env, "erase", "t1"))
	must(t, worker.Stop())

	db := newDatabase(t)
	run(t, settings{}, "pg_restore", "--single-transaction", "--dbname", db.as("ticketsift_owner"), dump)
	expect(t, "restored rows", db.query("reader", rows), "20|1")
	env["DATABASE_URL"] = db.as("ticketsift_app")
	expectFailure(t, ticketsift(t, env, "reconcile"), "10 messages were acknowledged and are not in the ledger")
	succeed(t, ticketsift(t, env, "reconcile", "--fix"))
	expect(t, "rows, with the erased one back", db.query("reader", rows), "30|1")
	expect(t, "model calls", provider.Calls(), 40)
	succeed(t, ticketsift(t, env, "erase", "t1"))

	worker = startService(t, env, "worker")
	submit(t, env, 31, 35)
	succeed(t, ticketsift(t, env, "reconcile"))
	expect(t, "rows at the end", db.query("reader", rows), "34|1")

	// Now NATS is lost instead.
	must(t, worker.Stop())
	env["NATS_URL"] = testenv.NATS(t).URL()
	startService(t, env, "worker")
	expectFailure(t, ticketsift(t, env, "reconcile"), "have no event in the review stream")
	succeed(t, ticketsift(t, env, "reconcile", "--fix"))
	submit(t, env, 1, 36)
	expect(t, "model calls when upstream sends everything again", provider.Calls(), 46)
	expect(t, "rows after that", db.query("reader", rows), "35|1")
}
