package web

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"ticketsift/internal/ticket"
	"ticketsift/store"
)

//go:embed openapi.json
var openAPI []byte

// endpoint returns the value to answer with. caller is "" for the shared token.
type endpoint func(r *http.Request, caller string) (any, error)

func (s *Server) routeAPI() {
	s.mux.Handle("POST /classify", s.api(s.classify))
	s.mux.Handle("GET /api/tickets/{id...}", s.api(s.readTicket))
	s.mux.Handle("GET /api/reviews", s.api(s.listReviews))
	s.mux.Handle("POST /api/reviews/{id...}", s.api(s.resolveReview))
	s.mux.Handle("GET /api/status", s.api(s.readStatus))
	s.mux.Handle("GET /api/openapi.json", s.api(func(*http.Request, string) (any, error) { return json.RawMessage(openAPI), nil }))
	for _, pattern := range []string{"/classify", "/api/"} {
		s.mux.Handle(pattern, s.api(func(*http.Request, string) (any, error) {
			return nil, &problem{status: http.StatusNotFound, Code: "not_found", Message: "no endpoint has that method and path. See GET /api/openapi.json"}
		}))
	}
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

func (s *Server) readTicket(r *http.Request, _ string) (any, error) {
	e, err := s.store.Entry(r.Context(), r.PathValue("id"))
	if err == nil { // lists, never null
		e.Attempts, e.Decisions = append([]ticket.Attempt{}, e.Attempts...), append([]store.Decision{}, e.Decisions...)
	}
	return e, err
}

func (s *Server) listReviews(r *http.Request, _ string) (any, error) {
	query := r.URL.Query()
	filter, err := readFilter(r.URL)
	if err != nil {
		return nil, err
	}
	known := append([]string{"limit", "after"}, filterParams...)
	for name := range query { // ignoring one would list the wrong tickets
		if !slices.Contains(known, name) {
			return nil, badRequest("%.40q is not a parameter. The parameters are %s", name, strings.Join(known, ", "))
		}
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(pageSize)))
	if err != nil || limit < 1 || limit > maxPage {
		return nil, badRequest("limit must be from 1 to %d", maxPage)
	}
	var page struct {
		Reviews []store.Review `json:"reviews"`
		Next    string         `json:"next,omitempty"`
	}
	page.Reviews, page.Next, err = s.store.Queue(r.Context(), filter, query.Get("after"), limit)
	return page, err
}

func (s *Server) resolveReview(r *http.Request, caller string) (any, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, unreadable(err)
	}
	d := store.Decision{TicketID: r.PathValue("id")}
	if err := jsonv2.Unmarshal(body, &d, jsonv2.RejectUnknownMembers(true)); err != nil {
		return nil, badRequest("the body must be an object of action, revision, and perhaps data, note and by: %.200s", err)
	} else if d.Revision < 1 {
		return nil, badRequest("give the revision of the ticket that the decision is about")
	}
	if d.By = cmp.Or(caller, d.By, "api"); caller == "" {
		if err := s.Gate.CheckName(d.By); err != nil {
			return nil, badRequest("by: %v", err)
		}
	}
	if err := s.decide(r, d); err != nil {
		return nil, err
	}
	return s.readTicket(r, caller)
}

func (s *Server) decide(r *http.Request, d store.Decision) error {
	defer s.Engine.Announce()
	return s.store.Decide(r.Context(), d)
}

func (s *Server) readStatus(r *http.Request, _ string) (any, error) { return s.report(r) }
