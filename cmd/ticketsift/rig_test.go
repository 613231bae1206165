package main

import (
	"bytes"
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/testenv"
)

// asCommand makes the test binary act as ticketsift. TICKETSIFT_TEST_BINARY names a built one to use instead.
const asCommand = "TICKETSIFT_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	testenv.Main(m)
}

// rig runs the command as a user would, in a folder and an environment of its own.
type rig struct {
	testing.TB
	dir      string
	env      []string
	provider *llmtest.Server
	db       *sql.DB
}

func newBareRig(t testing.TB) *rig {
	dir := t.TempDir()
	return &rig{TB: t, dir: dir, env: []string{asCommand + "=1", "HOME=" + dir, "GORACE=atexit_sleep_ms=0", "TICKETSIFT_METRICS_ADDR=127.0.0.1:0"}}
}

func newRig(t testing.TB, natsURL, databaseURL string, script llmtest.Script) *rig {
	r := newBareRig(t)
	r.provider = llmtest.New(t, script)
	r.env = append(r.env, "NATS_URL="+natsURL, "DATABASE_URL="+databaseURL, "LLM_BASE_URL="+r.provider.URL, "LLM_MODEL=scripted")
	var err error
	r.db, err = sql.Open("postgres", databaseURL)
	r.check(err)
	t.Cleanup(func() { _ = r.db.Close() })
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(name, content string) {
	r.check(os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

// process is a command that has been started.
type process struct {
	*exec.Cmd
	output bytes.Buffer
	wait   func() error
}

// start takes NAME=value settings first, and then the arguments.
func (r *rig) start(words ...string) *process {
	r.Helper()
	self, err := os.Executable()
	r.check(err)
	first := slices.IndexFunc(words, func(w string) bool { return !strings.Contains(w, "=") })
	p := &process{Cmd: exec.Command(cmp.Or(os.Getenv("TICKETSIFT_TEST_BINARY"), self), words[first:]...)}
	p.Dir, p.Env, p.Stdout, p.Stderr, p.wait = r.dir, slices.Concat(r.env, words[:first]), &p.output, &p.output, sync.OnceValue(p.Wait)
	r.check(p.Start())
	r.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill()
	_ = p.wait()
}

// stop sends SIGTERM, and returns an error unless the process exits with 0.
func (p *process) stop() error {
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	if err := p.wait(); err != nil {
		return fmt.Errorf("%w: %s", err, &p.output)
	}
	return nil
}

// run returns the output of a command that must succeed.
func (r *rig) run(words ...string) string {
	r.Helper()
	p := r.start(words...)
	if err := p.wait(); err != nil {
		r.Fatalf("%q: %v\n%s", words, err, &p.output)
	}
	return p.output.String()
}

func (r *rig) count(table, where string) (n int) {
	_ = r.db.QueryRowContext(r.Context(), "SELECT count(*) FROM "+table+" WHERE "+where).Scan(&n) // 0 while it is missing or down
	return n
}
