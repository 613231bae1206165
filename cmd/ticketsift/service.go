package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"ticketsift/llm"
	"ticketsift/worker"
)

// openService returns the engine of a command that stays up. It serves the
// probes first, so that a process that waits for a server counts as alive.
func (a *app) openService(f *serviceFlags, adjust func(*worker.Config)) (*worker.Engine, error) {
	a.patient = true
	if _, err := a.loadProfile(); err != nil {
		return nil, err
	}
	var engine atomic.Pointer[worker.Engine]
	probe := func(check func(*worker.Engine) error, early error) func() error {
		return func() error {
			if e := engine.Load(); e != nil {
				return check(e)
			}
			return early
		}
	}
	listener, err := a.listen("TICKETSIFT_METRICS_ADDR", f.MetricsAddr)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:           a.metrics.Handler(probe((*worker.Engine).Live, nil), probe((*worker.Engine).Ready, errors.New("starting"))),
		ReadHeaderTimeout: 10 * time.Second,
	}
	go func() { _ = server.Serve(listener) }() // it ends only when it is closed
	a.onClose(func() { _ = server.Close() })

	cfg, err := a.openEngineParts(&f.engineFlags, func(cfg *llm.Config) { cfg.Patience = f.OutagePatience })
	if err == nil {
		err = a.reach(func() error { return cfg.Broker.Prepare(a.ctx) })
	}
	if err == nil && f.Results != nil {
		err = a.reach(func() error { return cfg.Store.SwitchResults(a.ctx, *f.Results) })
	}
	if err != nil {
		return nil, err
	}
	adjust(&cfg)
	engine.Store(worker.New(cfg))
	return engine.Load(), nil
}

func (a *app) listen(setting, addr string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(a.ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%s: %w. Choose a free address, such as 127.0.0.1:0 for any port", setting, err)
	}
	return listener, nil
}

// unlessStopped drops the error of a start-up that a signal cut short, which is a clean stop.
func (a *app) unlessStopped(err error) error {
	if a.ctx.Err() != nil {
		return nil //nolint:nilerr // see above
	}
	return err
}
