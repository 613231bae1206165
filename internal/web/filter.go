package web

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"ticketsift/internal/ticket"
	"ticketsift/store"
)

const (
	pageSize = 50
	maxPage  = 500
)

// filterParams are those that readFilter reads. They follow a reviewer from ticket to ticket.
var filterParams = []string{"code", "field", "q", "age", "order"}

// readFilter reads the queue's filter, for the API and the desk alike.
func readFilter(address *url.URL) (store.Filter, error) {
	query, err := url.ParseQuery(address.RawQuery)
	if err != nil { // ignoring a filter would list the wrong tickets
		return store.Filter{}, badRequest("the query is not percent-encoded")
	}
	f := store.Filter{Fields: given(query["field"]), Search: query.Get("q"), NewestFirst: query.Get("order") == "newest"}
	if order := query.Get("order"); order != "" && order != "oldest" && !f.NewestFirst {
		return f, badRequest("order must be oldest or newest")
	}
	for _, code := range given(query["code"]) {
		f.Codes = append(f.Codes, ticket.Code(code))
	}
	for _, bound := range given(query["age"]) {
		switch side, age, _ := strings.Cut(bound, "-"); {
		case side == "under" && readAge(age) > 0:
			f.Since = time.Now().Add(-readAge(age))
		case side == "over" && readAge(age) > 0:
			f.Until = time.Now().Add(-readAge(age))
		default:
			return f, badRequest("age must be like under-90m, over-24h or over-7d")
		}
	}
	return f, nil
}

// readAge reads a duration or a number of days, and returns 0 for anything else.
func readAge(text string) time.Duration {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		n, _ := strconv.ParseUint(days, 10, 16)
		return time.Duration(n) * 24 * time.Hour
	}
	age, _ := time.ParseDuration(text)
	return age
}
