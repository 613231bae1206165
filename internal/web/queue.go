package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
	"ticketsift/store"
)

type queueView struct {
	Rows []queueRow
	// Total counts the tickets of every code that the other filters pick, and Matches those of the chosen ones.
	Total, Matches int
	Codes          []codeCount
	Facets         []facet
	Filtered       bool
	Next           string
	// Found is set if the search is the id of a ticket, open or not.
	Found bool
}

type queueRow struct {
	store.Review
	Tags []tag
}

type tag struct {
	Name, Title, Value string
	// Titled is set for a value that means nothing alone.
	Titled bool
}

type codeCount struct {
	Code   ticket.Code
	N      int
	Chosen bool
}

type facet struct {
	Name, Title, Chosen string
	Values              []string
}

func (s *Server) queuePage(v *visit) error {
	filter, err := readFilter(v.r.URL)
	if err != nil {
		return err
	}
	reviews, next, counts, err := s.store.CountedQueue(v.r.Context(), filter, v.Param("after"), pageSize)
	if err != nil {
		return err
	}
	page := queueView{Facets: facets(s.store.Profile(), filter.Fields), Filtered: v.Link("/", "order", "") != "/", Next: next}
	if id := strings.TrimSpace(filter.Search); id != "" && len(reviews) == 0 {
		found, err := s.store.Summaries(v.r.Context(), id)
		if err != nil {
			return err
		}
		page.Found = found[id] != nil
	}
	for _, code := range ticket.Codes {
		chosen := slices.Contains(filter.Codes, code)
		if page.Total += counts[code]; chosen || filter.Codes == nil {
			page.Matches += counts[code]
		}
		if chosen || counts[code] > 0 {
			page.Codes = append(page.Codes, codeCount{code, counts[code], chosen})
		}
	}
	for _, r := range reviews {
		if r.Session == v.Session.ID {
			r.ClaimedBy = ""
		}
		page.Rows = append(page.Rows, queueRow{r, tags(s.store.Profile(), r.Data)})
	}
	s.render(v, http.StatusOK, "queue", page)
	return nil
}

// facets lists the fields that are worth filtering by.
func facets(p *profile.Profile, chosen []string) (list []facet) {
	for _, f := range p.Fields {
		item := facet{Name: f.Name, Title: f.Title, Values: store.FacetValues(&f)}
		for _, pair := range chosen {
			if value, ok := strings.CutPrefix(pair, f.Name+"="); ok {
				item.Chosen = value
			}
		}
		if store.Varies(&f) || item.Chosen != "" {
			list = append(list, item)
		}
	}
	return list
}

// tags picks a few short values that tell a ticket at a glance.
func tags(p *profile.Profile, data []byte) (list []tag) {
	const most = 4
	for _, f := range p.Fields {
		value := gjson.GetBytes(data, gjson.Escape(f.Name))
		switch {
		case value.Type == gjson.Null, len(list) == most:
		case len(f.Enum) > 0:
			list = append(list, tag{f.Name, f.Title, value.Str, false})
		case value.Type == gjson.Number:
			list = append(list, tag{f.Name, f.Title, value.Raw, true})
		case value.Type == gjson.True:
			list = append(list, tag{f.Name, f.Title, "", true})
		}
	}
	return list
}

// decideMany accepts or retries the ticked tickets, each as the revision that the page showed.
func (s *Server) decideMany(v *visit) error {
	action, picks := store.Action(v.r.PostForm.Get("action")), v.r.PostForm["pick"]
	if (action != store.Accept && action != store.Retry) || len(picks) > maxPage {
		return badRequest("accept or retry up to %d tickets at a time", maxPage)
	}
	done := 0
	for _, pick := range picks {
		revision, id := readPick(pick)
		if err := s.decide(v.r, store.Decision{TicketID: id, Revision: revision, Action: action, By: v.Session.Name}); err == nil {
			done++
		} else if !refused(err) {
			return err
		}
	}
	return v.redirect(v.Link("/", "after", v.Param("after"), "done", string(action), "n", strconv.Itoa(done), "left", strconv.Itoa(len(picks)-done)))
}

// Pick is the value of a row's tick box. The id is escaped, since a form would rewrite its line breaks.
func (r queueRow) Pick() string { return strconv.Itoa(r.Revision) + ":" + url.QueryEscape(r.ID) }

func readPick(pick string) (revision int, id string) {
	number, escaped, _ := strings.Cut(pick, ":")
	revision, _ = strconv.Atoi(number) // one that is malformed is stale, or names no ticket
	id, _ = url.QueryUnescape(escaped)
	return revision, id
}
