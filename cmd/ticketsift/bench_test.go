//go:build bench

package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/testenv"
)

// Each benchmark runs the built command once, against real servers and a scripted provider. Use -benchtime 1x.

// watch waits for a process to end, and reports the CPU that it took for each of n tickets, and its peak memory.
func watch(b *testing.B, p *process, n int) error {
	ended := make(chan error)
	go func() { ended <- p.wait() }()
	for peak := 0.0; ; {
		peak = max(peak, p.mebibytes("VmHWM"))
		select {
		case err := <-ended:
			b.ReportMetric(float64((p.ProcessState.UserTime()+p.ProcessState.SystemTime()).Microseconds())/float64(n), "cpu-µs/ticket")
			b.ReportMetric(peak, "peak-MiB")
			b.ReportMetric(0, "ns/op")
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// timeCommand times a command that handles n tickets and exits.
func (r *rig) timeCommand(b *testing.B, n int, words ...string) {
	began, p := time.Now(), r.start(words...)
	if err := watch(b, p, n); err != nil {
		b.Fatalf("%v: %s", err, &p.output)
	}
	b.ReportMetric(time.Since(began).Seconds(), "s")
}

// timeWorker times one worker from its start to the commit of the n tickets that wait for it.
func (r *rig) timeWorker(b *testing.B, n int, settings ...string) {
	stored := func() (n int) {
		r.check(r.db.QueryRowContext(b.Context(), `SELECT coalesce(sum(n), 0) FROM ticketsift.tallies WHERE key LIKE 'code:%'`).Scan(&n))
		return n
	}
	goal, calls := stored()+n, r.provider.Calls()
	began, p := time.Now(), r.start(append(settings, "worker")...)
	for stored() < goal {
		if time.Sleep(50 * time.Millisecond); p.mebibytes("VmHWM") == 0 {
			b.Fatalf("the worker ended: %v: %s", p.wait(), &p.output)
		}
	}
	b.ReportMetric(float64(n)/time.Since(began).Seconds(), "tickets/s")
	b.ReportMetric(float64(r.provider.Calls()-calls)/float64(n), "calls/ticket")
	go func() { _ = p.stop() }() // watch reports a failure
	r.check(watch(b, p, n))
	if wrong := r.count("ticketsift.tickets", "open AND code <> 'spot_check'"); wrong > 0 {
		b.Errorf("%d tickets are not ok", wrong)
	}
}

func fortyFields() (profile, answer string) {
	profile = "name: forty\nschema:\n  type: object\n  properties:\n"
	var values []string
	for i := range 40 {
		kind := [][2]string{
			{"{type: string, enum: [low, middle, high]}", `"low"`}, {"{type: string, maxLength: 80}", `"外壳有裂痕"`},
			{"{type: integer, minimum: 0}", "12"}, {"{type: boolean}", "true"}, {"{type: array, items: {type: string}}", `["a","b"]`},
		}[i%5]
		profile += fmt.Sprintf("    field_%d: %s\n", i, kind[0])
		values = append(values, fmt.Sprintf(`"field_%d":%s`, i, kind[1]))
	}
	return profile, "{" + strings.Join(values, ",") + "}"
}

func BenchmarkWorker(b *testing.B) {
	forty, fortyAnswer := fortyFields()
	const saasAnswer = `{"customer_name":null,"customer_email":"li@example.com","invoice_ids":["INV-2027-000001"],"category":"billing",
		"urgency":4,"sentiment":"negative","summary":"Charged twice for one invoice.","needs_human":true}`
	saasText := func(i int) string {
		return fmt.Sprintf("Account %d was charged twice for INV-2027-000001. Please refund one and write to li@example.com.", i)
	}
	long := func(text func(int) string) func(int) string {
		return func(i int) string {
			return text(i) + strings.Repeat("包装已经拆开了，配件都还在，等了很久也没有人回复。", 235)
		}
	}
	aSecond := func(q llmtest.Request) llmtest.Reply {
		reply := llmtest.Right(q)
		reply.Delay = time.Duration(float64(time.Second) * min(4, math.Exp(0.35*rand.NormFloat64())))
		return reply
	}
	saas := llmtest.Always(llmtest.Reply{Content: saasAnswer})
	for _, c := range []struct {
		name    string
		n       int
		script  llmtest.Script
		text    func(int) string
		setting string
	}{
		{"ecommerce", 50_000, llmtest.Right, usualText, "TICKETSIFT_PACK=1"},
		{"packs-of-8", 50_000, llmtest.Right, usualText, "TICKETSIFT_PACK=8"},
		{"results-subject", 50_000, llmtest.Right, usualText, "TICKETSIFT_RESULTS=true"},
		{"1s-replies", 30_000, aSecond, usualText, "TICKETSIFT_PACK=1"},
		{"saas", 50_000, saas, saasText, "TICKETSIFT_PROFILE=saas"},
		{"40-fields", 30_000, llmtest.Always(llmtest.Reply{Content: fortyAnswer}), usualText, "TICKETSIFT_PROFILE=forty.yaml"},
		{"6000-characters", 10_000, llmtest.Right, long(usualText), "TICKETSIFT_PACK=1"},
		{"saas-6000-characters", 10_000, saas, long(saasText), "TICKETSIFT_PROFILE=saas"},
	} {
		b.Run(c.name, func(b *testing.B) {
			r, _, _ := newLoadRig(b, c.script)
			r.write("forty.yaml", forty)
			r.run(c.setting, "submit", r.writeTickets(0, c.n, c.text))
			r.timeWorker(b, c.n, c.setting)
		})
	}
}

// BenchmarkScale shows whether ten times the work takes ten times the time, and no more memory.
func BenchmarkScale(b *testing.B) {
	for _, n := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r, _, _ := newLoadRig(b, llmtest.Right)
			file := r.writeTickets(0, n, usualText)
			b.Run("submit", func(b *testing.B) { r.timeCommand(b, n, "submit", file) })
			b.Run("worker", func(b *testing.B) { r.timeWorker(b, n) })
			b.Run("reconcile", func(b *testing.B) { r.timeCommand(b, n, "reconcile") })
			b.Run("idle-replay", func(b *testing.B) { r.timeCommand(b, n, "replay") })
			b.Run("worker-with-those-stored", func(b *testing.B) {
				r.run("submit", r.writeTickets(n, n+50_000, usualText))
				r.timeWorker(b, 50_000)
			})
		})
	}
}

// percentiles runs f n times over some goroutines, and reports how long it took.
func percentiles(b *testing.B, n, clients int, f func(i int) time.Duration) {
	times, began := make([]time.Duration, n), time.Now()
	var wg sync.WaitGroup
	for client := range clients {
		wg.Go(func() {
			for i := client; i < n; i += clients {
				times[i] = f(i)
			}
		})
	}
	wg.Wait()
	if clients > 1 {
		b.ReportMetric(float64(n)/time.Since(began).Seconds(), "tickets/s")
	}
	slices.Sort(times)
	b.ReportMetric(times[n/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[n*95/100].Seconds()*1000, "p95-ms")
	b.ReportMetric(0, "ns/op")
}

func (r *rig) freeAddr() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	defer listener.Close()
	return listener.Addr().String()
}

func BenchmarkLatency(b *testing.B) {
	r, _, broker := newLoadRig(b, llmtest.Right)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	const token = "a-token-for-benchmarks"
	succeeds := func(method, url, body string) bool {
		req, err := http.NewRequestWithContext(b.Context(), method, url, strings.NewReader(body))
		r.check(err)
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		resp, err := client.Do(req)
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		_, err = io.Copy(io.Discard, resp.Body)
		return err == nil && resp.StatusCode == http.StatusOK
	}
	ready := func(words ...string) (*process, time.Duration) {
		addr, began := r.freeAddr(), time.Now()
		p := r.start(append([]string{"TICKETSIFT_METRICS_ADDR=" + addr}, words...)...)
		for !succeeds("GET", "http://"+addr+"/readyz", "") && time.Since(began) < time.Minute {
			time.Sleep(time.Millisecond)
		}
		return p, time.Since(began)
	}
	message := func(i int) string { return fmt.Sprintf(`{"ticket_id":"t%d","text":%q}`, i, usualText(i)) }

	b.Run("start-up", func(b *testing.B) {
		percentiles(b, 20, 1, func(int) time.Duration {
			p, took := ready("worker")
			p.kill()
			return took
		})
	})
	b.Run("idle-worker", func(b *testing.B) { // from the publish to the row
		p, _ := ready("worker")
		defer p.kill()
		conn, err := nats.Connect(broker.URL())
		r.check(err)
		defer conn.Close()
		percentiles(b, 200, 1, func(i int) time.Duration {
			time.Sleep(25 * time.Millisecond)
			began := time.Now()
			r.check(conn.Publish("tickets.in.ecommerce", []byte(message(i))))
			for r.count("ticket_classification", fmt.Sprintf("ticket_id = 't%d'", i)) == 0 && time.Since(began) < time.Minute {
				time.Sleep(200 * time.Microsecond)
			}
			return time.Since(began)
		})
	})
	addr := r.freeAddr()
	ready("TICKETSIFT_HTTP_ADDR="+addr, "TICKETSIFT_TOKEN="+token, "serve")
	testenv.Eventually(b, "the API", func() bool { return succeeds("POST", "http://"+addr+"/classify", message(0)) })
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint("classify-", clients, "-clients"), func(b *testing.B) {
			percentiles(b, 200*clients, clients, func(i int) time.Duration {
				began := time.Now()
				if !succeeds("POST", "http://"+addr+"/classify", message(1000*clients+i)) {
					b.Error("a request failed")
				}
				return time.Since(began)
			})
		})
	}
}
