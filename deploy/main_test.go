//go:build deploy

package deploy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"ticketsift/internal/devstack/proc"
	"ticketsift/internal/testenv"
)

const version = "VERSION=test"

func TestMain(m *testing.M) { testenv.Main(m) }

// release builds this machine's release binary.
var release = sync.OnceValues(func() (string, error) {
	target := fmt.Sprintf("dist/%s-%s/ticketsift", runtime.GOOS, runtime.GOARCH)
	if out, err := exec.Command("make", "-C", "..", target, version).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return filepath.Abs("../" + target)
})

// settings are the whole environment of a process, so that no test reaches the developer's servers or provider.
type settings map[string]string

func (s settings) list() []string {
	list := []string{}
	for name, value := range s {
		list = append(list, name+"="+value)
	}
	return list
}

// ticketsift prepares the binary, in a folder that has no .env.
func ticketsift(t *testing.T, env settings, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := release()
	must(t, err)
	cmd := exec.Command(binary, args...)
	cmd.Env, cmd.Dir = env.list(), t.TempDir()
	return cmd
}

// tool prepares another program. With nil settings, it inherits the environment.
func tool(env settings, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	if env != nil {
		cmd.Env = append(env.list(), "PATH="+os.Getenv("PATH"))
	}
	return cmd
}

func run(t *testing.T, env settings, name string, args ...string) string {
	t.Helper()
	return succeed(t, tool(env, name, args...))
}

// succeed returns the command's standard output.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaints)
	}
	return string(out)
}

func expectFailure(t *testing.T, cmd *exec.Cmd, message string) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), message) {
		t.Errorf("%s: want a failure with %q, got %v:\n%s", cmd, message, err, out)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// start runs a server until the test ends, and returns once the URL answers 200.
func start(t *testing.T, cmd *exec.Cmd, url string) *proc.Process {
	t.Helper()
	return startUntil(t, cmd, func(context.Context) error {
		_, err := fetch(http.DefaultClient, http.MethodGet, url, "", nil)
		return err
	})
}

func startUntil(t *testing.T, cmd *exec.Cmd, ready func(context.Context) error) *proc.Process {
	t.Helper()
	p, err := proc.Start(cmd, syscall.SIGTERM)
	must(t, err)
	t.Cleanup(func() { _ = p.StopWith(syscall.SIGKILL) })
	must(t, p.Await(t.Context(), ready))
	return p
}

// fetch returns the body of a 2xx response, and an error for any other.
func fetch(client *http.Client, method, url, body string, header http.Header) (string, error) {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if header != nil {
		req.Header = header
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, url, resp.Status, reply)
	}
	return string(reply), err
}

func freePort(t *testing.T) int {
	t.Helper()
	port, err := proc.FreePort()
	must(t, err)
	return port
}

func freeAddr(t *testing.T) string { return proc.Addr(freePort(t)) }

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// submit publishes tickets with ids from first to last, and waits for their results.
func submit(t *testing.T, env settings, first, last int) {
	t.Helper()
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&lines, `{"ticket_id":"t%d","text":"订单 %d 想退货"}`+"\n", n, 20270000000+n)
	}
	succeed(t, ticketsift(t, env, "submit", "--wait", write(t, t.TempDir(), "tickets.jsonl", lines.String())))
}

// classify sends one ticket to serve.
func classify(t *testing.T, addr, token string) {
	t.Helper()
	reply, err := fetch(http.DefaultClient, http.MethodPost, "http://"+addr+"/classify", `{"ticket_id":"web","text":"想退货"}`,
		http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}})
	must(t, err)
	if !strings.Contains(reply, "退换货") {
		t.Errorf("POST /classify answered %s", reply)
	}
}
