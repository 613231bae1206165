package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
	"ticketsift/internal/web/form"
	"ticketsift/store"
)

type ticketView struct {
	*store.Entry
	Passages []passage
	Controls []*form.Control
	// Holder is another reviewer who has the ticket open.
	Holder string
	Cursor string
	draft
}

// draft is a decision that was refused, to be shown again.
type draft struct {
	Values  json.RawMessage
	Note    string
	Stale   bool
	Invalid store.InvalidDecision
}

// passage is a stretch of the text. One in which a value occurs has that field's path and title.
type passage struct{ Text, Field, Title string }

func passages(p *profile.Profile, e *store.Entry) (list []passage) {
	at := 0
	for _, span := range p.Spans(e.Text, e.Data) {
		title := span.Field
		if i := slices.IndexFunc(p.Fields, func(f profile.Field) bool { return f.Name == span.Field }); i >= 0 {
			title = p.Fields[i].Title
		}
		list = append(list, passage{Text: e.Text[at:span.Start]}, passage{e.Text[span.Start:span.End], span.Field, title})
		at = span.End
	}
	return append(list, passage{Text: e.Text[at:]})
}

// Payload is the message as text, for a ticket that has no text of its own.
func (t ticketView) Payload() string { return strings.ToValidUTF8(string(t.Message), "\uFFFD") }

func (s *Server) ticketPage(v *visit) error { return s.showTicket(v, http.StatusOK, draft{}) }

func (s *Server) showTicket(v *visit, status int, d draft) error {
	e, err := s.store.Entry(v.r.Context(), v.Param("id"))
	if err != nil {
		return err
	}
	p := s.store.Profile()
	page := ticketView{Entry: e, Passages: passages(p, e), Cursor: store.Cursor(e.CreatedAt, e.ID), draft: d}
	switch {
	case d.Invalid != nil && d.Values != nil:
		page.Controls = s.form.Controls(d.Values, nil, d.Invalid)
	case e.Data == nil && p.Confidence.Field != "": // a person who fills in the form has no use for a model's doubt
		page.Controls = s.form.Controls(append(gjson.AppendJSONString([]byte("{"), p.Confidence.Field), ":1}"...), nil, nil)
	case e.Open:
		page.Controls = s.form.Controls(e.Data, e.Raw, e.Errors)
	default:
		page.Controls = s.form.Controls(e.Data, nil, nil)
	}
	if e.Open {
		if page.Holder, err = s.store.Claim(v.r.Context(), e.ID, v.claimant()); err != nil {
			return err
		}
	}
	s.render(v, status, "ticket", page)
	return nil
}

// decideOne takes "save" as an acceptance or a correction, by whether the form differs from the ticket,
// so that no key can lose an edit.
func (s *Server) decideOne(v *visit) error {
	e, err := s.store.Entry(v.r.Context(), v.Param("id"))
	if err != nil {
		return err
	}
	sent := v.r.PostForm
	kept := draft{Values: s.form.Read(sent), Note: strings.TrimSpace(sent.Get("note"))}
	d := store.Decision{TicketID: e.ID, Action: store.Action(sent.Get("action")), Note: kept.Note, By: v.Session.Name}
	d.Revision, _ = strconv.Atoi(sent.Get("revision")) // one that is malformed is stale
	if d.Action == "save" && form.Same(kept.Values, e.Data) {
		d.Action = store.Accept
	} else if d.Action == "save" {
		d.Action, d.Data = store.Correct, kept.Values
	}
	switch err := s.decide(v.r, d); {
	case errors.Is(err, store.ErrStale):
		kept.Stale = true
		return s.showTicket(v, http.StatusConflict, kept)
	case errors.As(err, &kept.Invalid):
		return s.showTicket(v, http.StatusUnprocessableEntity, kept)
	case err != nil:
		return err
	}
	return s.moveOn(v, store.Cursor(e.CreatedAt, e.ID), "done", string(d.Action), "last", e.ID)
}

func (s *Server) nextTicket(v *visit) error { return s.moveOn(v, v.Param("after")) }

// moveOn hands the reviewer the next free ticket under their filter, or else shows the queue.
func (s *Server) moveOn(v *visit, after string, notice ...string) error {
	filter, err := readFilter(v.r.URL)
	if err != nil {
		return err
	}
	id, err := s.store.ClaimNext(v.r.Context(), filter, after, v.claimant())
	if err != nil {
		return err
	} else if id == "" {
		return v.redirect(v.Link("/", append(notice, "end", "1")...))
	}
	return v.redirect(v.Link("/ticket", append(notice, "id", id)...))
}

// renewClaim is called by a ticket's page while it is in view.
func (s *Server) renewClaim(v *visit) error {
	_, err := s.store.Claim(v.r.Context(), v.Param("id"), v.claimant())
	if err == nil {
		v.w.WriteHeader(http.StatusNoContent)
	}
	return err
}
