package worker

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"ticketsift/internal/profile"
	"ticketsift/internal/telemetry"
	"ticketsift/llm"
	"ticketsift/store"
)

// Config is an Engine's parts and settings.
type Config struct {
	Broker    *Broker
	Store     *store.Store
	Extractor *llm.Extractor
	// Drain is how long calls under way may take to finish at a stop. The default is 2 minutes.
	Drain time.Duration
	// DailyTokens pauses all processes once they have used that many since midnight UTC. 0 is no budget.
	DailyTokens int64
	// ClassifyWait is how long Classify waits for the model. The default is 12 s.
	ClassifyWait time.Duration
	// OnStored, if set, is told the ids of each batch after its commit.
	OnStored func(ids []string)

	Log     *zap.Logger
	Metrics *telemetry.Metrics
	Tracer  *telemetry.Tracer
}

// Engine takes tickets from a source, gets each its outcome, stores it, and only then tells the source.
// It runs once, by one of Work, Serve and Replay.
type Engine struct {
	Config
	profile *profile.Profile
	// work outlives the request to stop, by the drain.
	work    context.Context
	abandon context.CancelFunc

	held    holding
	crew    crew
	flights flights
	writer  writer
	pauses  pauses
	budget  brake
	watch   watchdog
	counts  counts
	// alone is held by a suspect for writing, and by every other extraction for reading.
	alone    sync.RWMutex
	announce chan struct{}
	ready    atomic.Bool
	// backlogNoted is when the backlog's age was last stored.
	backlogNoted time.Time
}

// New returns an engine that is not yet running.
func New(cfg Config) *Engine {
	cfg.Drain = cmp.Or(cfg.Drain, 2*time.Minute)
	cfg.ClassifyWait = cmp.Or(cfg.ClassifyWait, 12*time.Second)
	cfg.Log = cmp.Or(cfg.Log, zap.NewNop())
	e := &Engine{Config: cfg, profile: cfg.Store.Profile(), announce: make(chan struct{}, 1)}
	if e.Metrics == nil {
		e.Metrics = telemetry.NewMetrics(e.profile.Name)
	}
	e.work, e.abandon = context.WithCancel(context.Background())
	for _, reason := range reasonNames {
		e.Metrics.Paused.WithLabelValues(reason) // a series from the start
	}
	e.budget.reason = budgetSpent
	e.held.init()
	e.writer.wake = make(chan struct{}, 1)
	return e
}

// Work consumes the input subject until ctx ends, and then drains.
func (e *Engine) Work(ctx context.Context) {
	e.Log.Info("working", zap.String("subject", e.Broker.cfg.Input.Subject), zap.String("model", e.Extractor.Model()),
		zap.String("table", e.profile.Table), zap.Int("profile_version", e.profile.Version))
	e.run(ctx, e.takeJobs, e.checkFacts, func(ctx context.Context) { e.consume(ctx, e.Broker.ensureConsumer, &policy{}) })
}

// Serve takes no messages, and runs what Classify and people's decisions need until ctx ends.
func (e *Engine) Serve(ctx context.Context) { e.run(ctx, e.takeJobs, e.checkFacts) }

// Ready returns an error while the engine is starting or stopping.
func (e *Engine) Ready() error {
	if !e.ready.Load() {
		return errors.New("starting or stopping")
	}
	return nil
}

// run runs the sources until ctx ends, and stops in stages: take nothing new,
// hand back what has not begun, finish and store the rest, and announce it.
func (e *Engine) run(ctx context.Context, sources ...func(context.Context)) {
	e.observe(ctx) // before the first ticket: the budget may be spent, and the stream may have dropped messages
	var services, taking sync.WaitGroup
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	for _, service := range []func(context.Context){e.write, e.relay, e.keepAlive, e.monitor} {
		services.Go(func() { service(running) })
	}
	for _, source := range sources {
		taking.Go(func() { source(ctx) })
	}
	e.ready.Store(true)

	<-ctx.Done()
	e.ready.Store(false)
	e.Extractor.Drain()
	deadline := time.AfterFunc(e.Drain, e.abandon)
	defer deadline.Stop()
	taking.Wait() // or our own open pull would get what we hand back
	e.held.close()
	e.assign()
	for e.handBack(); e.held.count() > 0; e.handBack() {
		time.Sleep(10 * time.Millisecond)
	}
	stop()
	services.Wait()
	e.abandon()

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if !e.Broker.conn.IsConnected() {
		return
	}
	if err := e.Broker.Relay(last, e.Store); err != nil {
		e.Log.Warn("events stay in the outbox for the next process", zap.Error(err))
	}
	e.observeStream(last)
}

// Announce has the relay look at the outbox now. Call it after a decision.
func (e *Engine) Announce() { nudge(e.announce) }

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pause waits for a time or a nudge, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration, nudged <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-nudged:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
