package web

import (
	"encoding/json"
	"io"
	"net/http"

	"ticketsift/internal/ticket"
)

// endpoint returns the value to answer with. caller is "" for the shared token.
type endpoint func(r *http.Request, caller string) (any, error)

func (s *Server) routeAPI() {
	s.mux.Handle("POST /classify", s.api(s.classify))
}

// api takes bearer tokens and never cookies, so no other site can make a browser call it.
func (s *Server) api(e endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var answer any
		var err error
		if caller, ok := s.Gate.Bearer(r); ok {
			err = s.admit(r, func() (err error) { answer, err = e(r, caller); return err })
		} else {
			w.Header().Set("WWW-Authenticate", "Bearer")
			err = &problem{status: http.StatusUnauthorized, Code: "unauthorized", Message: "send a valid token as Authorization: Bearer TOKEN"}
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			p := s.explain(w, r, err)
			w.WriteHeader(p.status)
			answer = p
		}
		_ = json.NewEncoder(w).Encode(answer) // it fails only if the caller has gone
	}
}

func (s *Server) classify(r *http.Request, _ string) (any, error) {
	payload, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, unreadable(err)
	}
	e, err := s.Engine.Classify(r.Context(), payload, r.Header.Get("Traceparent"))
	if err != nil {
		return nil, err
	}
	return struct {
		ID       string           `json:"ticket_id"`
		Status   ticket.Status    `json:"status"`
		Code     ticket.Code      `json:"code"`
		Errors   []ticket.Finding `json:"errors"`
		Data     json.RawMessage  `json:"data"`
		Raw      json.RawMessage  `json:"raw"`
		Revision int              `json:"revision"`
	}{e.ID, e.Status, e.Code, e.Errors, e.Data, e.Raw, e.Revision}, nil
}
