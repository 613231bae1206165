// Package web serves the HTTP API and the review desk.
package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"ticketsift/internal/web/auth"
	"ticketsift/internal/web/form"
	"ticketsift/internal/web/quality"
	"ticketsift/store"
	"ticketsift/worker"
)

const (
	// maxBody is several times what NATS takes by default.
	maxBody = 8 << 20
	// Requests under way share a budget of memory, in which each counts as its body or as minWeight.
	budget    = 128 << 20
	minWeight = 32 << 10

	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Config is a Server's parts.
type Config struct {
	Engine *worker.Engine
	Gate   *auth.Gate
	Prices quality.Prices
}

// Server is an http.Handler for one profile.
type Server struct {
	Config
	store *store.Store
	log   *zap.Logger
	mux   *http.ServeMux
	room  *semaphore.Weighted
	form  *form.Form
}

// New returns a server for an engine, which the caller runs.
func New(cfg Config) *Server {
	s := &Server{Config: cfg, store: cfg.Engine.Store, log: cfg.Engine.Log, mux: http.NewServeMux(), room: semaphore.NewWeighted(budget)}
	s.form = form.New(s.store.Profile())
	s.routeAPI()
	s.routeDesk()
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	s.mux.ServeHTTP(w, r)
}

// admit runs the handler of an authenticated request, if there is room for it.
func (s *Server) admit(r *http.Request, handle func() error) error {
	if r.ContentLength > maxBody {
		return &http.MaxBytesError{Limit: maxBody}
	}
	body := &meteredBody{ReadCloser: r.Body, room: s.room}
	if err := body.reserve(max(r.ContentLength, minWeight)); err != nil {
		return err
	}
	defer func() { s.room.Release(body.reserved) }()
	r.Body = body
	return handle()
}

// meteredBody takes more of the budget as a body of unknown length comes in.
type meteredBody struct {
	io.ReadCloser
	room           *semaphore.Weighted
	reserved, read int64
}

func (b *meteredBody) reserve(total int64) error {
	if total > b.reserved && !b.room.TryAcquire(total-b.reserved) {
		return worker.ErrBusy
	}
	b.reserved = max(b.reserved, total)
	return nil
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	return n, cmp.Or(b.reserve(b.read), err)
}

// Run serves until ctx ends, with the engine running beside it by run, which is its Serve or its Work.
// Requests under way are answered before the engine stops.
func (s *Server) Run(ctx context.Context, listener net.Listener, run func(context.Context)) error {
	server := &http.Server{
		Handler: s, ErrorLog: zap.NewStdLog(s.log), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		WriteTimeout: s.Engine.ClassifyWait + 2*time.Minute,
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped, served := make(chan struct{}), make(chan error, 1)
	go func() { run(running); close(stopped) }()
	go func() { served <- server.Serve(listener) }()
	s.log.Info("serving", zap.Stringer("address", listener.Addr()))

	var err error
	select {
	case err = <-served:
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(running, min(s.Engine.ClassifyWait+10*time.Second, s.Engine.Drain))
	defer cancel()
	if server.Shutdown(grace) != nil {
		err = errors.Join(err, server.Close())
	}
	stop()
	<-stopped
	return err
}
