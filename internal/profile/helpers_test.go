package profile

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"ticketsift/internal/ticket"
)

const (
	order      = "880120270042"
	orderText  = "我的订单" + order + "五天了还没到"
	noOrder    = "水壶漏水，想退掉"
	madeUp     = `"880199990000"`
	goodResult = `{"category":"物流查询","urgency":"中","order_id":"` + order + `","need_human":false,"confidence":0.95,"summary":"催问包裹进度"}`
)

// answer is a good ecommerce reply, changed by pairs of key and JSON. Empty JSON removes the key.
func answer(changes ...string) string {
	good, _, _ := parseWhole(goodResult)
	var members []string
	for _, m := range good.items {
		if !slices.Contains(changes, m.key) {
			members = append(members, `"`+m.key+`":`+string(m.json()))
		}
	}
	for change := range slices.Chunk(changes, 2) {
		if change[1] != "" {
			members = append(members, `"`+change[0]+`":`+change[1])
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func saasAnswer(email, invoices string) string {
	return `{"customer_name":null,"customer_email":` + email + `,"invoice_ids":` + invoices +
		`,"category":"billing","urgency":4,"sentiment":"negative","summary":"Charged twice.","needs_human":true}`
}

func load(tb testing.TB, name string) *Profile {
	tb.Helper()
	p, err := Load(name)
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

func parse(tb testing.TB, src string) *Profile {
	tb.Helper()
	p, err := Parse("p.yaml", []byte(src))
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

// source is a profile whose properties, in YAML's flow style, are on line 2.
func source(properties, rest string) string {
	return "name: test\nschema: {type: object, properties: {" + properties + "}}\n" + rest
}

func withFields(tb testing.TB, properties, rest string) *Profile {
	tb.Helper()
	return parse(tb, source(properties, rest))
}

// converse gives the replies in turn, repeating the last, for as long as the case asks again.
func converse(p *Profile, text string, replies ...string) ticket.Outcome {
	c := p.Open(&ticket.Ticket{ID: "t1", Text: text})
	var attempts []ticket.Attempt
	for again := true; again && len(attempts) < ticket.MaxAnswers; {
		a := ticket.Attempt{Reply: replies[min(len(attempts), len(replies)-1)]}
		again = c.Judge(&a)
		attempts = append(attempts, a)
	}
	out := c.Outcome()
	out.Attempts = attempts
	return out
}

// conversation is a test case: what the model says, and what must come of it.
type conversation struct {
	name, text string
	replies    []string
	code       ticket.Code
	calls      int
	data       string // a part of Data
}

func say(replies ...string) []string { return replies }

func run(t *testing.T, p *Profile, cases []conversation) {
	t.Helper()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			out := converse(p, tc.text, tc.replies...)
			if out.Code != tc.code || len(out.Attempts) != tc.calls || !strings.Contains(string(out.Data), tc.data) {
				t.Errorf("got %s after %d calls, %s, %v\nwant %s after %d, with %s",
					out.Code, len(out.Attempts), out.Data, out.Errors, tc.code, tc.calls, tc.data)
			}
			if fault := unstorable(p, &out); fault != "" {
				t.Error(fault)
			}
		})
	}
}

// unstorable names the first way in which an outcome breaks its contract with the store.
func unstorable(p *Profile, out *ticket.Outcome) string {
	for _, document := range []json.RawMessage{out.Data, out.Raw} {
		if v, _, _ := parseWhole(string(document)); document != nil && (!json.Valid(document) || !v.storable()) {
			return "not jsonb: " + string(document)
		}
	}
	if (out.Status() == ticket.Failed) != (out.Data == nil) || (out.Status() == ticket.OK) != (len(out.Errors) == 0) {
		return "data or errors don't suit the code " + string(out.Code)
	}
	if out.Status() == ticket.OK {
		data, _, _ := parseWhole(string(out.Data))
		for _, f := range p.Fields {
			if f.Stored && f.Required && data.member(f.Name).typ == typeNull {
				return "an ok row lacks " + f.Name
			}
		}
	}
	return ""
}
