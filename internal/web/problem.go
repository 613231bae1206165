package web

import (
	"errors"
	"fmt"
	"net/http"

	"go.uber.org/zap"

	"ticketsift/internal/ticket"
	"ticketsift/store"
	"ticketsift/worker"
)

// problem is an error that is safe to show to whoever asked.
type problem struct {
	status  int
	Code    string           `json:"error"`
	Message string           `json:"message"`
	Errors  []ticket.Finding `json:"errors,omitempty"`
}

func (p *problem) Error() string { return p.Message }

func badRequest(format string, args ...any) *problem {
	return &problem{status: http.StatusBadRequest, Code: "bad_request", Message: fmt.Sprintf(format, args...)}
}

// explain turns a handler's error into a problem, and logs a cause that it doesn't show.
func (s *Server) explain(w http.ResponseWriter, r *http.Request, err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if findings, ok := errors.AsType[store.InvalidDecision](err); ok {
		return &problem{http.StatusUnprocessableEntity, "invalid", err.Error(), findings}
	}
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &problem{http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is over %d bytes", large.Limit), nil}
	}
	switch {
	case errors.As(err, new(store.FilterError)):
		return badRequest("%v", err)
	case errors.Is(err, store.ErrNotFound):
		return &problem{http.StatusNotFound, "not_found", err.Error(), nil}
	case errors.Is(err, store.ErrStale):
		return &problem{http.StatusConflict, "stale", err.Error(), nil}
	}
	w.Header().Set("Retry-After", "2")
	switch {
	case errors.Is(err, worker.ErrBusy):
		return &problem{http.StatusTooManyRequests, "busy", err.Error(), nil}
	case errors.Is(err, worker.ErrStopping):
		return &problem{http.StatusServiceUnavailable, "unavailable", err.Error(), nil}
	case r.Context().Err() == nil:
		s.log.Warn("a request failed", zap.String("route", r.Pattern), zap.Error(err))
	}
	return &problem{http.StatusServiceUnavailable, "unavailable", worker.ErrNoStore.Error(), nil}
}

// unreadable is the error for a body that could not be read.
func unreadable(err error) error {
	if errors.As(err, new(*http.MaxBytesError)) || errors.Is(err, worker.ErrBusy) {
		return err
	}
	return badRequest("the request's body is incomplete or malformed")
}
