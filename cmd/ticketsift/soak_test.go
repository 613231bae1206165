//go:build soak

package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"ticketsift/internal/llmtest"
)

// TestSoak runs tickets through three replicas. Two are killed or stopped at random, Postgres crashes
// and NATS restarts; the third lives throughout, to show whether its memory grows.
func TestSoak(t *testing.T) {
	const tickets, table = 200_000, "ticket_classification"
	r, postgres, nats := newLoadRig(t, func(q llmtest.Request) llmtest.Reply {
		reply := llmtest.Right(q)
		switch roll := rand.IntN(200); {
		case strings.Contains(q.Prompt, "99到货"): // one order number in a hundred
			reply = llmtest.Reply{Refusal: "No."}
		case roll == 0:
			reply = llmtest.Error(500, "", "")
		case roll == 1:
			reply.Reset = true
		case roll < 6 && q.Hint == "":
			reply = llmtest.With("order_id", `"99999999"`)(q)
		}
		reply.Delay = time.Duration(50+rand.IntN(200)) * time.Millisecond
		return reply
	})
	r.env = append(r.env, "TICKETSIFT_MAX_IN_FLIGHT=128")
	r.run("submit", r.writeTickets(0, tickets, usualText))

	began, random := time.Now(), rand.New(rand.NewPCG(1, 1))
	replicas := []*process{r.start("worker"), r.start("worker"), r.start("worker")}
	var memory []float64
	var kills, stops int
	for round := 0; r.count(table, "true") < tickets; round++ {
		if time.Since(began) > 20*time.Minute {
			t.Fatalf("%d rows so far:\n%s", r.count(table, "true"), &replicas[0].output)
		}
		time.Sleep(time.Duration(1000+random.IntN(3000)) * time.Millisecond)
		memory = append(memory, replicas[0].mebibytes("VmRSS"))
		switch round % 15 {
		case 6:
			r.check(postgres.Crash())
			r.check(postgres.Start(t.Context()))
		case 12:
			nats.Stop()
			nats.Start()
		}
		victim := 1 + random.IntN(2)
		if random.IntN(3) == 0 {
			r.check(replicas[victim].stop())
			stops++
		} else {
			replicas[victim].kill()
			kills++
		}
		replicas[victim] = r.start("worker")
	}
	took := time.Since(began)
	t.Log(r.run("reconcile"))

	right := r.count(table, `status = 'ok' AND ticket_id = 't' || (order_id::bigint - 202600000000)`)
	refused := r.count(table, `status = 'failed' AND ticket_id LIKE '%99'`)
	if right != tickets*99/100 || refused != tickets/100 {
		t.Errorf("%d right rows and %d refusals, of %d tickets", right, refused, tickets)
	}
	early, late := slices.Max(memory[:len(memory)/3]), slices.Max(memory[len(memory)*2/3:])
	if late == 0 || late > 1.2*early {
		t.Errorf("the survivor's memory went from %.0f to %.0f MiB", early, late)
	}
	t.Logf("%d tickets in %s, through %d kills and %d stops: %.3f requests a ticket; the survivor's peak memory was %.0f MiB in the first third and %.0f in the last",
		tickets, took.Round(time.Second), kills, stops, float64(r.provider.Calls())/tickets, early, late)
}
