package profile

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ticketsift/internal/ticket"
)

func TestRepairsKeepValues(t *testing.T) {
	p := load(t, "ecommerce")
	quote := func(s string) string { return string(appendQuoted(nil, s)) }
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.StringMatching(`[02-79][1-9][0-9]{6,18}`).Draw(t, "id")
		summary := quote(rapid.StringMatching(`货[a-z"'{}\\,:<>/ 😀“”]{0,50}`).Draw(t, "summary"))
		clean := answer("order_id", quote(id), "summary", summary)
		reply := rapid.SampledFrom([]string{
			clean, clean[:len(clean)-1] + ",}", strings.Replace(clean, `"urgency":"中"`, `urgency：'中'`, 1),
			answer("order_id", id, "summary", summary, "need_human", `"False"`, "confidence", `"0.95"`, "category", `"物流"`, "x", "1"),
		}).Draw(t, "spelling")
		reply = rapid.SampledFrom([]string{reply, "[" + reply + "]", `{"result":` + reply + "}", quote(reply), reply + reply}).Draw(t, "wrapper")
		reply = rapid.SampledFrom([]string{reply, "Here {it} is:\n```json\n" + reply + "\n```", `{"urgency":1}</think>` + reply}).Draw(t, "prose")
		if got, want := converse(p, "订单"+id, reply), converse(p, "订单"+id, clean); got.Code != ok || string(got.Data) != string(want.Data) {
			t.Fatalf("%s gave %s, %v", reply, got.Data, got.Errors)
		}
	})
}

func TestOKIdentifierIsInTheTicket(t *testing.T) {
	p := load(t, "ecommerce")
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`([ a单]?[23]{7,9}[２]?){1,3}`).Draw(t, "text")
		digits := strings.ReplaceAll(text, "２", "2")
		runs := regexp.MustCompile(`\d+`).FindAllString(digits, -1)
		id := rapid.SampledFrom(runs).Draw(t, "run")[rapid.IntRange(0, 1).Draw(t, "cut"):]
		want := slices.Contains(runs, id) && len(id) >= 8 && len(id) <= 20
		if out := converse(p, text, answer("order_id", `"`+id+`"`)); (out.Code == ok) != want {
			t.Fatalf("%s in %s is %s", id, text, out.Code)
		}
	})
}

// checkAnyBytes holds for every message and reply.
func checkAnyBytes(t rapid.TB, p *Profile, message, reply string) {
	in := p.Decode([]byte(message))
	if !storableText(in.ID+in.Text+in.Fault) || in.ID == "" && in.Fault == "" {
		t.Fatalf("decoded %+v", in)
	}
	out := converse(p, in.Text, reply)
	if fault := unstorable(p, &out); fault != "" {
		t.Fatal(fault)
	}
	for _, f := range out.Errors {
		if strings.Contains(f.String(), "SECRET") {
			t.Fatalf("an error quotes the reply: %s", f)
		}
	}
	p.Spans(in.Text, out.Data)
	p.Unpack(reply, []*Case{p.Open(&in)})

	var want, got any
	if v, _, err := parseWhole(reply); err == nil && v.storable() && json.Unmarshal([]byte(reply), &want) == nil {
		if err := json.Unmarshal(v.json(), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("read %s as %s", reply, v.json())
		}
	}
}

const plainMessage = `{"ticket_id":"t1","text":"` + orderText + `"}`

func TestAnyBytesEndInAStorableRow(t *testing.T) {
	p := load(t, "ecommerce")
	noise := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\xff", "\x00", `\u0000`, `\ud800`, "e999999", `"SECRET":1,`, "SECRET", "{", `"`}))
	rapid.Check(t, func(t *rapid.T) {
		damage := func(s string) string {
			at := rapid.IntRange(0, len(s)).Draw(t, "at")
			return s[:at] + noise.Draw(t, "noise") + s[at:]
		}
		checkAnyBytes(t, p, damage(plainMessage), damage(goodResult))
	})
}

func FuzzJudge(f *testing.F) {
	profiles := []*Profile{load(f, "ecommerce"), load(f, "saas")}
	for _, reply := range []string{
		goodResult, saasAnswer(`"SECRET@a.b"`, `["x"]`), `<think>{'a':None,}</think>["{\"summary\":\"\ud83d\ude00\"}"]`,
		`{"tickets":[{"n":1,` + goodResult[1:] + "]}",
	} {
		f.Add(plainMessage, reply)
	}
	f.Fuzz(func(t *testing.T, message, reply string) {
		for _, p := range profiles {
			checkAnyBytes(t, p, message, reply)
			p.Open(&ticket.Ticket{Text: strings.ToValidUTF8(reply, "")}).Judge(&ticket.Attempt{Reply: reply})
		}
	})
}
