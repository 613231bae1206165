package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"go.uber.org/zap"

	"ticketsift/internal/profile"
	"ticketsift/internal/telemetry"
	"ticketsift/llm"
	"ticketsift/store"
	"ticketsift/worker"
)

// app builds the parts that a command asks for, and closes them after it.
type app struct {
	ctx         context.Context
	log         *zap.Logger
	profileName string
	// patient is set by commands that stay up: they wait for a server that is down, where the others fail.
	patient bool

	profile *profile.Profile
	metrics *telemetry.Metrics
	tracer  *telemetry.Tracer
	closers []func()
}

func (a *app) onClose(f func()) { a.closers = append(a.closers, f) }

func (a *app) close() {
	for _, f := range slices.Backward(a.closers) {
		f()
	}
}

func (a *app) loadProfile() (p *profile.Profile, err error) {
	if a.profile == nil {
		if a.profile, err = profile.Load(a.profileName); err != nil {
			return nil, err
		}
		a.metrics = telemetry.NewMetrics(a.profile.Name)
	}
	return a.profile, nil
}

// reach runs a step of start-up that needs a server.
func (a *app) reach(step func() error) error {
	if !a.patient {
		return step()
	}
	said := ""
	return backoff.Retry(func() error {
		err := step()
		if errors.As(err, new(store.SetupError)) || errors.As(err, new(worker.SetupError)) {
			return backoff.Permanent(err)
		} else if err != nil && err.Error() != said && a.ctx.Err() == nil {
			said = err.Error()
			a.log.Warn("waiting to start: " + said)
		}
		return err
	}, backoff.WithContext(backoff.NewExponentialBackOff(backoff.WithInitialInterval(100*time.Millisecond),
		backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0)), a.ctx))
}

// openStore runs prepare, which is one of the store's Migrate, Check and CheckLedger.
func (a *app) openStore(f *databaseFlags, prepare func(*store.Store, context.Context) error) (*store.Store, error) {
	p, err := a.loadProfile()
	if err != nil {
		return nil, err
	}
	s, err := store.Open(f.config(), p)
	if err != nil {
		return nil, err
	}
	a.onClose(func() { _ = s.Close() })
	return s, a.reach(func() error {
		err := prepare(s, a.ctx)
		if err != nil && !errors.As(err, new(store.SetupError)) {
			return fmt.Errorf("Postgres is unreachable: %w. Check DATABASE_URL", err)
		}
		return err
	})
}

func (a *app) openBroker(f *brokerFlags) (b *worker.Broker, err error) {
	p, err := a.loadProfile()
	if err != nil {
		return nil, err
	}
	cfg := f.config()
	cfg.Profile, cfg.Log = p.Name, a.log
	if err = a.reach(func() (err error) { b, err = worker.Connect(cfg); return err }); err == nil {
		a.onClose(b.Close)
	}
	return b, err
}

// openServers is for commands that work on a database that is already prepared.
func (a *app) openServers(f *serverFlags) (*store.Store, *worker.Broker, error) {
	s, err := a.openStore(&f.Database, (*store.Store).Check)
	if err != nil {
		return nil, nil, err
	}
	b, err := a.openBroker(&f.Broker)
	return s, b, err
}

// openExtractor lets adjust set what is the command's own to choose, the patience above all.
func (a *app) openExtractor(f *modelFlags, adjust func(*llm.Config)) (*llm.Extractor, error) {
	p, err := a.loadProfile()
	if err != nil {
		return nil, err
	}
	cfg, err := f.config()
	if err != nil {
		return nil, err
	}
	if err := a.startTracing(); err != nil {
		return nil, err
	}
	cfg.Log, cfg.Metrics, cfg.Tracer = a.log, a.metrics, a.tracer
	adjust(&cfg)
	x, err := llm.New(cfg, p)
	if err == nil {
		a.onClose(x.Close)
	}
	return x, err
}

func (a *app) startTracing() (err error) {
	configured := os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
	if a.tracer != nil || !configured || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return nil
	}
	a.tracer, err = telemetry.NewTracer(a.ctx, version)
	a.onClose(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		_ = a.tracer.Close(ctx) // a collector that is down must not fail the command
	})
	return err
}

// openEngineParts prepares the database, and returns all that worker.New needs.
func (a *app) openEngineParts(f *engineFlags, adjust func(*llm.Config)) (cfg worker.Config, err error) {
	if cfg.Extractor, err = a.openExtractor(&f.Model, adjust); err != nil {
		return cfg, err
	}
	prepare := (*store.Store).Check
	if f.Migrate {
		prepare = (*store.Store).Migrate
	}
	if cfg.Store, err = a.openStore(&f.Database, prepare); err != nil {
		return cfg, err
	}
	if cfg.Broker, err = a.openBroker(&f.Broker); err != nil {
		return cfg, err
	}
	cfg.Drain, cfg.DailyTokens, cfg.Log, cfg.Metrics, cfg.Tracer = f.Drain, f.DailyTokens, a.log, a.metrics, a.tracer
	return cfg, nil
}
