//go:build soak || bench

package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/tidwall/gjson"

	"ticketsift/internal/devstack"
	"ticketsift/internal/llmtest"
	"ticketsift/internal/testenv"
)

// newLoadRig has a Postgres that waits for the disk, as a real one does.
func newLoadRig(t testing.TB, script llmtest.Script) (*rig, *devstack.Postgres, *testenv.NATSServer) {
	postgres, err := devstack.StartPostgres(t.Context(), t.TempDir(), os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = postgres.Stop() })
	nats := testenv.NATS(t)
	r := newRig(t, nats.URL(), postgres.URL(devstack.Database), script)
	r.provider.Forget()
	r.run("migrate")
	return r, postgres, nats
}

func orderNumber(i int) int { return 202600000000 + i }

func usualText(i int) string {
	return fmt.Sprintf("你好，上周下的订单%d到货后发现外壳有裂痕，开机也没有反应，想申请退货，请告诉我寄回的地址。", orderNumber(i))
}

// writeTickets writes tickets from one number up to another, named t0, t1 and so on, and returns the file's name.
func (r *rig) writeTickets(from, to int, text func(int) string) string {
	path := filepath.Join(r.dir, "tickets.jsonl")
	file, err := os.Create(path)
	r.check(err)
	defer file.Close()
	out := bufio.NewWriter(file)
	for i := from; i < to; i++ {
		fmt.Fprintf(out, "{\"ticket_id\":\"t%d\",\"text\":%s}\n", i, gjson.AppendJSONString(nil, text(i)))
	}
	r.check(out.Flush())
	return path
}

// mebibytes reads a line of Linux's status file, such as VmHWM. It is 0 once the process has gone.
func (p *process) mebibytes(line string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	match := regexp.MustCompile(line + `:\s+(\d+)`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.Atoi(string(match[1]))
	return float64(kib) / 1024
}
