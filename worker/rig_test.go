package worker

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/profile"
	"ticketsift/internal/testenv"
	"ticketsift/llm"
	"ticketsift/store"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// rig is a test's world: real servers, a scripted provider, and a client of each.
type rig struct {
	*testing.T
	// These are the settings of the next engine.
	natsURL, databaseURL string
	profile              *profile.Profile
	llm                  llm.Config
	config               Config
	storeTimeout         time.Duration

	provider *llmtest.Server
	broker   *Broker
	store    *store.Store
	db       *sql.DB
	made     int
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func want[T comparable](t testing.TB, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s: got %v, want %v", what, got, expected)
	}
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return newRigOn(t, testenv.NATS(t).URL(), testenv.Database(t))
}

func newRigOn(t *testing.T, natsURL, databaseURL string) *rig {
	r := &rig{T: t, natsURL: natsURL, databaseURL: databaseURL, profile: must(profile.Load("ecommerce")), provider: llmtest.New(t, llmtest.Right)}
	r.llm = llm.Config{Endpoint: llm.Endpoint{BaseURL: r.provider.URL, Model: "scripted"}, Patience: llm.Forever}
	r.config.Drain = 20 * time.Second
	r.config.Log = zaptest.NewLogger(t, zaptest.Level(zap.InfoLevel))
	parts := r.parts()
	r.broker, r.store, r.db = parts.Broker, parts.Store, must(sql.Open("postgres", databaseURL))
	t.Cleanup(func() { _ = r.db.Close() })
	testenv.Eventually(t, "the streams", func() bool { return r.broker.Prepare(t.Context()) == nil })
	return r
}

// parts opens what a process of its own would have.
func (r *rig) parts() Config {
	cfg := r.config
	cfg.Broker = must(Connect(BrokerConfig{URL: r.natsURL, Profile: r.profile.Name}))
	cfg.Store = must(store.Open(store.Config{URL: r.databaseURL, Timeout: r.storeTimeout}, r.profile))
	cfg.Extractor = must(llm.New(r.llm, r.profile))
	r.Cleanup(func() {
		cfg.Broker.Close()
		cfg.Extractor.Close()
		_ = cfg.Store.Close()
	})
	r.check(cfg.Store.Migrate(r.Context()))
	return cfg
}

// start runs an engine by one of its methods. Stop returns once it has drained.
func (r *rig) start(run func(*Engine, context.Context)) (e *Engine, stop func()) {
	e = New(r.parts())
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { run(e, ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(stop)
	return e, stop
}

func (r *rig) work() (*Engine, func()) { return r.start((*Engine).Work) }

func (r *rig) replay(sel Selection) Counts {
	r.Helper()
	e := New(r.parts())
	r.check(e.Replay(r.Context(), "test", sel, func(_, _ uint64) {}))
	return e.Counts()
}

func payload(id, text string) string {
	return fmt.Sprintf(`{"ticket_id":%q,"text":%s}`, id, gjson.AppendJSONString(nil, text))
}

func (r *rig) send(payloads ...string) {
	r.Helper()
	p := must(r.broker.NewPublisher(r.Context()))
	for _, payload := range payloads {
		r.check(p.Publish(r.Context(), []byte(payload)))
	}
	r.check(p.Flush(r.Context()))
}

// sendNew publishes n more tickets. They are named t1, t2 and so on, and each has its own order number.
func (r *rig) sendNew(n int) {
	r.Helper()
	payloads := make([]string, n)
	for i := range payloads {
		r.made++
		payloads[i] = payload(fmt.Sprint("t", r.made), fmt.Sprintf("订单%d要退货", 202610000000+r.made))
	}
	r.send(payloads...)
}

// settle waits until every message is acknowledged.
func (r *rig) settle() {
	r.Helper()
	testenv.Eventually(r, "an empty backlog", func() bool {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		backlog, err := r.broker.Backlog(ctx)
		return err == nil && backlog.Waiting+backlog.InProgress == 0
	})
}

func (r *rig) count(where string) (n int) {
	_ = r.db.QueryRowContext(r.Context(), "SELECT count(*) FROM ticket_classification WHERE "+where).Scan(&n) // 0 while it is down
	return n
}

func (r *rig) exec(statement string) {
	r.Helper()
	_, err := r.db.ExecContext(r.Context(), statement)
	r.check(err)
}

// wantAllOK checks that each ticket from sendNew has its own order number in an ok row.
func (r *rig) wantAllOK() {
	r.Helper()
	r.settle()
	want(r, "right rows", r.count(`status = 'ok' AND ticket_id = 't' || (order_id::bigint - 202610000000)`), r.made)
}

func (r *rig) entry(id string) *store.Entry {
	r.Helper()
	e, err := r.store.Entry(r.Context(), id)
	r.check(err)
	return e
}

// messages returns all that a channel's stream holds, once the outbox is empty.
func (r *rig) messages(c Channel) (payloads []string) {
	r.Helper()
	testenv.Eventually(r, "an empty outbox", func() bool { return len(must(r.store.PendingKinds(r.Context()))) == 0 })
	stream := must(r.broker.js.Stream(r.Context(), c.Stream))
	r.check(r.broker.walk(r.Context(), stream, c.Subject, 1, stream.CachedInfo().State.LastSeq, func(page []stored) error {
		for _, m := range page {
			payloads = append(payloads, string(m.payload))
		}
		return nil
	}))
	return payloads
}

// announced returns the codes of a ticket's review events, in order.
func (r *rig) announced(id string) string {
	r.Helper()
	var codes []string
	for _, event := range r.messages(r.broker.cfg.Review) {
		if gjson.Get(event, "ticket_id").Str == id {
			codes = append(codes, gjson.Get(event, "code").Str)
		}
	}
	return strings.Join(codes, " ")
}

func (r *rig) awaitCalls(n int) {
	r.Helper()
	testenv.Eventually(r, fmt.Sprint(n, " calls"), func() bool { return r.provider.Calls() >= n })
}

// holdReplies makes the provider's answers wait until release is called.
func (r *rig) holdReplies() (release func()) {
	hold := make(chan struct{})
	r.provider.Set(func(q llmtest.Request) llmtest.Reply {
		reply := llmtest.Right(q)
		reply.Hold = hold
		return reply
	})
	release = sync.OnceFunc(func() { close(hold) })
	r.Cleanup(release)
	return release
}

// when gives tickets that hold a word one script, and the others right answers.
func when(word string, script llmtest.Script) llmtest.Script {
	return func(q llmtest.Request) llmtest.Reply {
		if strings.Contains(q.Prompt, word) {
			return script(q)
		}
		return llmtest.Right(q)
	}
}

func (r *rig) reconcile(opt ReconcileOptions) *Report {
	r.Helper()
	report, err := r.broker.Reconcile(r.Context(), r.store, opt)
	r.check(err)
	return report
}
