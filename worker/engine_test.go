package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/telemetry"
	"ticketsift/internal/testenv"
	"ticketsift/internal/ticket"
	"ticketsift/store"
)

const noValues = "num_nonnulls(category, urgency, order_id, need_human, confidence, summary) = 0"

func TestTicketSentTwiceIsOneRowAndOneCall(t *testing.T) {
	r := newRig(t)
	r.work()
	message := payload("t", "订单号202610110087还没发货")
	r.send(message)
	r.settle()
	first := r.entry("t")
	var created string
	r.check(r.db.QueryRowContext(t.Context(), "SELECT created_at::text FROM ticket_classification").Scan(&created))
	r.send(message, message)
	r.settle()
	want(t, "rows", r.count("true"), 1)
	want(t, "the first row", r.count("status = 'ok' AND order_id = '202610110087' AND created_at = '"+created+"'"), 1)
	want(t, "calls", r.provider.Calls(), 1)
	want(t, "revision", r.entry("t").Revision, first.Revision)
	want(t, "position", r.entry("t").Sequence, 3)
}

func TestTicketsWithOneTextShareOneCall(t *testing.T) {
	r := newRig(t)
	release := r.holdReplies()
	e, _ := r.work()
	for i := range 10 {
		r.send(payload(fmt.Sprint("together", i), "杯子碎了"))
	}
	testenv.Eventually(t, "all to be held", func() bool { return e.held.count() == 10 })
	release()
	r.settle()
	r.send(payload("later", "杯子碎了"))
	r.settle()
	want(t, "rows", r.count("status = 'ok'"), 11)
	want(t, "calls", r.provider.Calls(), 1)
	want(t, "tokens counted", must(r.store.Vitals(t.Context())).TokensToday, 350)
}

func TestWhatFailsIsStoredAndAnnouncedWithoutItsText(t *testing.T) {
	r := newRig(t)
	core, logs := observer.New(zap.DebugLevel)
	r.config.Log, r.llm.Log = zap.New(core), zap.New(core)
	r.provider.Set(when("invent", llmtest.With("order_id", `"99999999999"`)))
	r.work()
	r.send(payload("empty", " "), payload("invented", "invent secret"), "secret \xff", `{"ticket_id":"typed","text":{"secret":1}}`)
	r.settle()
	want(t, "failed rows", r.count("status = 'failed' AND "+noValues), 3)
	want(t, "the invented number", r.count("status = 'needs_review' AND order_id IS NULL"), 1)
	want(t, "events", r.announced("empty")+" "+r.announced("invented")+" "+r.announced("typed"), "empty_input ungrounded bad_message")
	events := r.messages(r.broker.cfg.Review)
	if said := fmt.Sprint(events, logs.All()); len(events) != 4 || strings.Contains(said, "secret") || strings.Contains(said, "99999999999") {
		t.Errorf("events and logs: %s", said)
	}
}

func TestAnyBytesEndInARow(t *testing.T) {
	r := newRig(t)
	garble := func(s string, seed uint64) string {
		random, b := rand.New(rand.NewPCG(seed, 1)), []byte(s)
		for range random.IntN(4) {
			pieces := []string{"\x00", "\xff", `\u0000`, `\ud800`, `"`, "{", "1e999999", "-", "9999999999999999999999", "\n"}
			i := random.IntN(len(b))
			b = append(b[:i:i], append([]byte(pieces[random.IntN(len(pieces))]), b[i+random.IntN(2):]...)...)
		}
		return string(b)
	}
	r.provider.Set(func(q llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Content: garble(llmtest.Answer(q.Prompt), uint64(ticket.HashOf(q.Prompt)[0])+uint64(q.N)<<8)}
	})
	r.work()
	var payloads []string
	for i := range 400 {
		payloads = append(payloads, garble(fmt.Sprintf(`{"ticket_id":"t%d","updated_at":1790000000,"text":"订单%d要退货，包装也破了"}`, i, 202610000000+i), uint64(i)))
	}
	r.send(payloads...)
	r.settle()
	if report := r.reconcile(ReconcileOptions{}); !report.Clean() || report.Messages != 400 {
		t.Errorf("%+v", report)
	}
	if events := fmt.Sprint(r.messages(r.broker.cfg.Review)); strings.Contains(events, "store_rejected") || strings.Contains(events, "poison") {
		t.Errorf("a row was not storable: %s", events)
	}
}

func TestLongOutageGoesToPeopleAndIsTakenBack(t *testing.T) {
	r := newRig(t)
	r.llm.Patience = 100 * time.Millisecond
	r.provider.Set(llmtest.Always(llmtest.Reply{Reset: true}))
	r.work()
	r.sendNew(5)
	r.settle()
	want(t, "failed rows", r.count("status = 'failed' AND "+noValues), 5)
	r.check(r.store.Decide(t.Context(), store.Decision{TicketID: "t5", Revision: 1, Action: store.Dismiss}))

	r.provider.Set(llmtest.Right)
	testenv.Eventually(t, "the healing", func() bool { return r.count("status = 'ok'") == 4 })
	want(t, "events", r.announced("t1"), "provider_unavailable closed")
	want(t, "the dismissed ticket", r.entry("t5").Code, ticket.CodeProviderUnavailable)
}

func TestPersonsRetryCallsAnew(t *testing.T) {
	r := newRig(t)
	r.provider.Set(llmtest.InTurn(llmtest.With("confidence", "0.1"), llmtest.Right))
	r.work()
	r.sendNew(1)
	r.settle()
	r.check(r.store.Decide(t.Context(), store.Decision{TicketID: "t1", Revision: 1, Action: store.Retry}))
	testenv.Eventually(t, "the retry", func() bool { return r.count("status = 'ok'") == 1 })
	want(t, "events", r.announced("t1"), "low_confidence closed")
}

func TestStopFinishesCallsAndHandsBackTheRest(t *testing.T) {
	r := newRig(t)
	release := r.holdReplies()
	r.sendNew(100)
	e, stop := r.work()
	r.awaitCalls(32)
	go stop()
	testenv.Eventually(t, "the hand-back", func() bool { return e.Ready() != nil && e.held.count() == 32 })
	release()
	stop()
	want(t, "rows", r.count("true"), 32)
	r.work()
	r.wantAllOK()
	want(t, "calls", r.provider.Calls(), 100)
}

func TestDrainEndsAtItsDeadline(t *testing.T) {
	r := newRig(t)
	r.config.Drain = 50 * time.Millisecond
	release := r.holdReplies()
	r.sendNew(3)
	_, stop := r.work()
	r.awaitCalls(3)
	stop()
	want(t, "rows", r.count("true"), 0)
	release()
	r.work()
	r.wantAllOK()
}

func TestPoisonIsIsolated(t *testing.T) {
	r := newRig(t)
	r.sendNew(2)
	consumer := must(r.broker.ensureConsumer(t.Context()))
	for range suspectDeliveries - 1 {
		var msgs []jetstream.Msg
		for msg := range must(consumer.Fetch(2)).Messages() {
			msgs = append(msgs, msg)
		}
		for _, msg := range msgs {
			// These are the notes that t1 leaves by killing two replicas, and t2 by being beside it in the first.
			meta := must(msg.Metadata())
			at := ticket.Position{PublishedAt: meta.Timestamp.Truncate(time.Microsecond), Sequence: meta.Sequence.Stream}
			r.check(r.store.NoteStrikes(t.Context(), at, 3-int(at.Sequence)))
			r.check(msg.Nak())
		}
	}

	release := r.holdReplies()
	e, _ := r.work()
	r.awaitCalls(1)
	r.sendNew(5)
	testenv.Eventually(t, "the neighbours to be held", func() bool { return e.held.count() >= 6 })
	want(t, "calls while a suspect runs", r.provider.Calls(), 1)
	release()
	r.settle()
	want(t, "events", r.announced("t1"), "poison")
	want(t, "the others", r.count("status = 'ok'"), 6)
	var notes int
	r.check(r.db.QueryRowContext(t.Context(), "SELECT count(*) FROM ticketsift.suspects").Scan(&notes))
	want(t, "notes left", notes, 0)
}

func TestDailyBudgetPausesEveryReplica(t *testing.T) {
	r := newRig(t)
	r.config.DailyTokens = 1000
	first, _ := r.work()
	r.sendNew(3)
	r.settle()
	testenv.Eventually(t, "the pause", first.pauses.any)
	second, _ := r.work()
	testenv.Eventually(t, "the second replica", func() bool { return second.Ready() == nil })
	want(t, "paused from its start", second.pauses.any(), true)
	r.sendNew(3)
	r.exec("UPDATE ticketsift.tally_totals SET hour = hour - interval '2 days' WHERE key LIKE 'tokens:%'")
	r.wantAllOK()
}

func TestClassify(t *testing.T) {
	r := newRig(t)
	r.config.ClassifyWait = 200 * time.Millisecond
	e, stop := r.start((*Engine).Serve)
	classify := func(id string) *store.Entry {
		entry, err := e.Classify(t.Context(), []byte(payload(id, "退货 "+id)), "")
		r.check(err)
		return entry
	}
	release := r.holdReplies()
	want(t, "a slow model", classify("slow").Code, ticket.CodeProviderUnavailable)
	release()
	testenv.Eventually(t, "the late result", func() bool { return r.entry("slow").Code == ticket.CodeOK })
	r.provider.Set(llmtest.Always(llmtest.Error(401, "", "")))
	want(t, "an outage", classify("down").Code, ticket.CodeProviderUnavailable)
	want(t, "a duplicate in the outage", classify("slow").Code, ticket.CodeOK)
	stop()
	if _, err := e.Classify(t.Context(), []byte(payload("late", "x")), ""); !errors.Is(err, ErrStopping) {
		t.Errorf("after the stop: %v", err)
	}
}

func TestTraceRunsFromTheHeaderToTheCommit(t *testing.T) {
	r := newRig(t)
	recorder := tracetest.NewSpanRecorder()
	r.config.Tracer = telemetry.TracerOn(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))
	r.llm.Tracer = r.config.Tracer
	_, stop := r.work()
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	must(r.broker.js.PublishMsg(context.Background(), &nats.Msg{
		Subject: r.broker.InputSubject(), Data: []byte(payload("t", "secret words")),
		Header: nats.Header{"traceparent": {"00-" + traceID + "-b7ad6b7169203331-01"}},
	}))
	r.settle()
	stop()
	var names []string
	for _, span := range recorder.Ended() {
		names = append(names, span.Name())
		if span.SpanContext().TraceID().String() != traceID || strings.Contains(fmt.Sprint(span.Attributes()), "secret") {
			t.Errorf("span %s: %v %v", span.Name(), span.SpanContext().TraceID(), span.Attributes())
		}
	}
	want(t, "spans", fmt.Sprint(names), "[chat commit ticket]")
}

func TestWatchdogSeesAWedgedLoop(t *testing.T) {
	var w watchdog
	w.beat(writeLoop)
	if w.check(time.Now()) != nil || w.check(time.Now().Add(wedgedAfter+time.Minute)) == nil {
		t.Error("a loop must count as wedged after its limit, and not before")
	}
}

func TestAgentsRepliesAreNoTickets(t *testing.T) {
	r := newRig(t)
	r.editProfile("version: 1", "version: 1\ninput: {id: case, text: body, only: {from: customer}}")
	r.store = r.parts().Store
	r.work()
	r.send(`{"case":7,"from":"customer","body":"杯子碎了"}`, `{"case":7,"from":"agent","body":"抱歉"}`, `{"case":7,"body":"谁？"}`)
	r.settle()
	want(t, "the ticket's text", r.entry("7").Text, "杯子碎了")
	want(t, "rows, with one for the message that names no sender", r.count("true"), 2)
	want(t, "reconciled", r.reconcile(ReconcileOptions{}).Clean(), true)
}
