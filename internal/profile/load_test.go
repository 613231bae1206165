package profile

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"ticketsift/internal/ticket"
)

func TestFaultsGiveLineAndFix(t *testing.T) {
	const enum = "category: {enum: [bill, other]}, flag: {type: boolean}"
	for src, want := range map[string]string{
		"":                    "p.yaml:1: the file holds no profile",
		"name: a\nb: &b [*b]": "p.yaml:1: with its anchors",
		source("a: {type: string, maxLenght: 3}", ""):                 `p.yaml:2: unknown key "maxLenght". Did you mean "maxLength"?`,
		source("status: {type: string}", ""):                          `p.yaml:2: the column "status" is reserved`,
		source("a: {type: object}", ""):                               "open map",
		source("a: {type: array, prefixItems: [{type: string}]}", ""): "is a tuple",
		source("a: {$ref: '#'}", ""):                                  "refers to itself",
		source("a: {$ref: 'other.json'}", ""):                         "may only point into this schema",
		source("a: {type: string, pattern: '(?=a)'}", ""):             "RE2",
		source(enum, "rules: [{check: 'flg'}]"):                       "p.yaml:3: the rule does not compile",
		source(enum, `rules: [{check: 'category != "bil"'}]`):         `Did you mean "bill"?`,
		source(enum, "request: {model: x}"):                           `sets the parameter "model" itself`,
		source(enum, "confidence: {review: 60}"):                      "Write 85% as 0.85",
		source(enum, "facts: [{name: f, query: SELECT $1}]"):          "takes 1 parameters",
		source(enum, "examples: [{text: a, answer: {flag: 3}}]"):      "would be refused",
	} {
		if _, err := Parse("p.yaml", []byte(src)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v\nwant %s", src, err, want)
		}
	}
}

func TestSavedAnyWay(t *testing.T) {
	src, _ := builtin.ReadFile("builtin/saas.yaml")
	if p, clean := parse(t, "\uFEFF"+strings.ReplaceAll(string(src), "\n", "\r\n")), load(t, "saas"); p.AskHash != clean.AskHash || p.JudgeHash != clean.JudgeHash {
		t.Error("a BOM and CRLF changed the profile")
	}
}

func TestHashes(t *testing.T) {
	p := withFields(t, "a: {type: integer, description: d, maximum: 5}", "")
	if q := withFields(t, "a: {type: integer, description: d, maximum: 4}", ""); q.AskHash != p.AskHash || q.JudgeHash == p.JudgeHash {
		t.Error("a bound must change the verdict's hash alone")
	}
	if q := withFields(t, "a: {type: integer, description: e, maximum: 5}", ""); q.AskHash == p.AskHash {
		t.Error("a description must change the request's hash")
	}
}

func TestInit(t *testing.T) {
	const exported = `{"$defs":{"Kind":{"enum":["a","no"],"type":"string"}},"type":"object","required":["status","名"],"properties":{
		"status":{"$ref":"#/$defs/Kind"},"名":{"type":"string"},"extra":{"type":"object"},
		"netSum":{"anyOf":[{"type":"number"},{"type":"string","pattern":"^(?!^[-+.]*$)\\d*$"},{"type":"null"}],"default":null}}}`
	src, err := Init("test", []byte(exported))
	if err != nil {
		t.Fatal(err)
	}
	p := parse(t, string(src))
	const wire = `{"type":"object","properties":{"status":{"type":"string","enum":["a","no"]},"名":{"type":"string"},` +
		`"extra":{"type":["string","null"]},"netSum":{"type":["number","null"]}},"required":["status","名","extra","netSum"],"additionalProperties":false}`
	if got := string(p.WireSchema(false)); got != wire {
		t.Errorf("wire schema is %s", got)
	}
	if got := p.Fields[0].Column + " " + p.Fields[1].Column + " " + p.Fields[3].Column; got != "extracted_status field_2 net_sum" {
		t.Errorf("columns are %s", got)
	}
	if len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], "will invent") {
		t.Errorf("warnings are %q", p.Warnings)
	}
	src, _ = Init("test", nil)
	for _, p := range []*Profile{parse(t, string(src)), parse(t, snippets(t, "profiles.md")[0]), load(t, "ecommerce"), load(t, "saas")} {
		if p.Warnings != nil || !strings.Contains(p.System(false, false), "json") {
			t.Errorf("%s: warnings %q, system message %s", p.Name, p.Warnings, p.System(false, false))
		}
	}
}

func snippets(t *testing.T, page string) (blocks []string) {
	t.Helper()
	doc, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(doc), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func TestDocumentedMappings(t *testing.T) {
	messages := []string{
		`{"id":7,"subject":"Late","description":"a & b"}`,
		`{"id":"event","subject":"zen:ticket:7","time":"2026-05-01T10:00:00Z","detail":{"id":"7","subject":"Late","description":"a & b"}}`,
		`{"id":7,"subject":"Late","description":"<p>x</p>","description_text":"a & b"}`,
		`{"freshdesk_webhook":{"ticket_id":7,"ticket_subject":"Late","ticket_description":"<style>p{}</style><p>a&nbsp;&amp; <b>b</b></p>"}}`,
		`{"timestamp":1777629600000,"issue":{"key":"7","fields":{"summary":"Late","description":"a & b"}}}`,
		`{"key":"7","fields":{"summary":"Late","updated":"2026-05-01T10:00:00.000+0200","description":{"type":"doc","content":[{"content":[{"text":"a &"},{"text":" b"}]}]}}}`,
		`{"issueKey":"7","requestFieldValues":[{"fieldId":"description","value":"a & b"},{"fieldId":"summary","value":"Late"}]}`,
		`{"id":"event","created_at":1777629600,"data":{"item":{"id":"7","source":{"subject":"","body":"Late<br>a &amp; b"}}}}`,
		`{"id":1,"content":"Late\na & b","message_type":"incoming","private":false,"conversation":{"id":7}}`,
		`{"ticket":{"number":"7","title":"Late"},"article":{"sender":"Customer","content_type":"text/html","body":"a &amp; b"}}`,
	}
	for i, mapping := range snippets(t, "helpdesks.md") {
		p := withFields(t, "a: {type: boolean}", mapping)
		for _, message := range []string{messages[i], `{"ticket_id":"7","text":"Late\na & b","id":9,"subject":"x"}`} {
			if got := p.Decode([]byte(message)); got.ID != "7" || got.Text != "Late\na & b" || got.Fault != "" {
				t.Errorf("%s: got %q, %q, %s", message, got.ID, got.Text, got.Fault)
			}
		}
	}
}

func TestDecode(t *testing.T) {
	p := load(t, "ecommerce")
	for message, want := range map[string]struct{ id, text, fault string }{
		"\uFEFF" + `{"ticket_id":90071992547409931,"text":"1\u00002"}`: {"90071992547409931", "1 2", ""},
		`{"ticket_id":"a","text":{}}`:                                  {"a", "", "not a string"},
		`{"ticket_id":"a","text":"x","text":"y"}`:                      {"a", "", "two different"},
		`{"ticket_id":"a","text":"x","updated_at":"1/2"}`:              {"a", "", "not a time"},
		`{"ticket_id":"a","text":"x`:                                   {"a", "", "not valid JSON"},
		`{"ticket_id":"a`:                                              {"", "", "not valid JSON"},
		`{"ticket_id":12.0,"text":"x"}`:                                {"12", "x", ""},
		`{"ticket_id":2.1e17,"text":"x"}`:                              {"", "", "whole number"},
		`{"ticket_id":"` + strings.Repeat("a", 257) + `"}`:             {"", "", "256 bytes"},
		"{\"ticket_id\":\"a\",\"text\":\"\xb6\xa9\xb5\xa5\xba\xc5\"}":  {"a", "", "not UTF-8"},
	} {
		got := p.Decode([]byte(message))
		if got.ID != want.id || got.Text != want.text || !strings.Contains(got.Fault, want.fault) || (got.Fault == "") != (want.fault == "") {
			t.Errorf("%s: got %q, %q, %s", message, got.ID, got.Text, got.Fault)
		}
	}
}

func TestTicketDate(t *testing.T) {
	in := ticket.Ticket{Text: "x", Position: ticket.Position{PublishedAt: time.Date(2026, 5, 1, 20, 0, 0, 0, time.UTC)}}
	got := withFields(t, "a: {type: boolean}", "ticket_date: Asia/Shanghai").Open(&in).Prompt()
	if got != `<ticket date="2026-05-02 Sat +08:00">x</ticket>` {
		t.Errorf("prompt is %s", got)
	}
}

func TestUpdatedAt(t *testing.T) {
	p := load(t, "ecommerce")
	decode := func(at string) ticket.Ticket {
		return p.Decode([]byte(`{"ticket_id":"a","text":"x","updated_at":"` + at + `"}`))
	}
	for want, spellings := range map[time.Time][]string{
		time.Date(2026, 3, 2, 8, 15, 0, 0, time.UTC): {
			"2026-03-02t08:15:00z", "2026/3/2 8:15", "2026年3月2日 08:15", "20260302081500", "202603020815", "20260302T081500Z",
			"2026-03-02 08:15:00 UTC", "2026-03-02 16:15:00 +0800 CST", "2026-03-02 03:15:00 -05:00", "2026-03-02 16:15:00+08",
			"2026-03-02T16:15:00+08:00[Asia/Shanghai]", "Mon, 02 Mar 2026 08:15:00 GMT", "Mon, 2 Mar 2026 16:15:00 +0800",
			"1772439300", "1772439300000", "1772439300000000", "1772439300000000000",
		},
		{}: {"", "0", "0000-00-00 00:00:00", "9999-12-31T23:59:59Z"},
	} {
		for _, at := range spellings {
			if got := decode(at); !got.UpdatedAt.Equal(want) || got.Fault != "" {
				t.Errorf("%s: got %v, %s", at, got.UpdatedAt, got.Fault)
			}
		}
	}
	for _, at := range []string{"03/02/2026", "2026-03-02 08:15:00 CST", "20261302081500", "yesterday"} {
		if got := decode(at); got.Fault == "" {
			t.Errorf("%s: got %v", at, got.UpdatedAt)
		}
	}
}

func TestExportedSpellings(t *testing.T) {
	src, err := Init("test", []byte(`{"type":"object","properties":{
		"sum":{"anyOf":[{"minimum":0.0,"type":"number"},{"type":"string"},{"type":"null"}]},
		"either":{"type":["number","string"]},
		"size":{"type":"number","exclusiveMinimum":true,"minimum":0},
		"note":{"anyOf":[{"anyOf":[{"not":{}},{"type":"string"}]},{"type":"null"}]},
		"clock":{"type":"string","format":"time"},
		"ref":{"type":"string","format":"starts_with","pattern":"^R-.*"},
		"at":{"type":"string","format":"date-time","pattern":"^(?:(?:\\d\\d[2468][048]|.*))Z$"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	p := parse(t, string(src))
	if system := p.System(false, false); p.Fields[0].Kind != KindNumber || !strings.Contains(system, "^R-") {
		t.Errorf("sum is of kind %v, and the system message is %s", p.Fields[0].Kind, system)
	}
	run(t, p, []conversation{
		{"all sound", "x", say(`{"sum":"1.50","either":"a","size":1,"note":"n","clock":"14:30:00","at":"2026-03-02T08:15:00+08:00"}`), ok, 1, `"sum":1.50`},
		{"decimal as text, out of range", "x", say(`{"sum":"-5"}`), business, 3, `"sum":null`},
		{"exclusive bound", "x", say(`{"size":0}`), business, 3, `"size":null`},
		{"no such time", "x", say(`{"clock":"25:00:00"}`), business, 3, `"clock":null`},
	})
}
