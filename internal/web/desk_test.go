package web

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"ticketsift/internal/ticket"
	"ticketsift/internal/web/form"
	"ticketsift/store"
)

// The ecommerce form's fields.
const category, orderID, summary = "f.0", "f.2", "f.5"

func TestAcceptCorrectAndMoveOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.addDoubtful("a", "b")
	r.add("other", "别的", "")
	r.add("c", "订单12345678", answer("退换货", "12345678", 0.3))
	p := r.signedInAs("Li").get("/next?code=low_confidence")
	p.shows("The model was not sure")
	p = p.submit("decide", "action", "save")
	equal(t, "an untouched form", r.entry("a").Decision, store.Accept)

	p = p.submit("decide", "action", "save", orderID, "123", "note", "by phone")
	equal(t, "a bad value", p.status, 422)
	_, kept := p.form("decide")
	equal(t, "what was typed", kept.Get(orderID)+kept.Get("note"), "123by phone")
	p = p.submit("decide", "action", "save", orderID, " 87654321 ", category, `"物流查询"`)
	equal(t, "row", r.scalar(`SELECT status || category || order_id FROM ticket_classification WHERE ticket_id = 'b'`), "ok物流查询87654321")
	d := r.entry("b").Decisions[0]
	equal(t, "decision", fmt.Sprint(d.Action, " ", d.By, " ", d.Note), "correct Li by phone")
	r.awaitEvent("b", "closed")

	equal(t, "next under the filter", p.ticketID(), "c")
	equal(t, "highlighted", strings.Contains(p.source, ">12345678</mark>"), true)
	p.submit("decide", "action", "dismiss").shows("Nothing matches")
	p.get("/ticket?id=other").submit("decide", "action", "save", category, `"其他"`, "f.1", `"低"`, "f.3", "false", summary, "无").shows("All clear")
	p.get("/?q=other").shows("Open the ticket with this id")
}

func TestAStaleDecisionIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.addDoubtful("t")
	p := r.signedInAs("Li").get("/next")
	r.add("t", "改主意了", answer("其他", "", 0.3))
	p = p.submit("decide", "action", "save", summary, "我写的")
	equal(t, "status", p.status, 409)
	p.shows("改主意了")
	p.shows("我写的")
	equal(t, "open", r.entry("t").Open, true)
}

func TestReviewersAreHandedDifferentTickets(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.addDoubtful(strings.Split("abcdef", "")...)
	var handed sync.Map
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			p := r.signedInAs("Li").get("/next")
			if _, twice := handed.LoadOrStore(p.ticketID(), p); twice || p.ticketID() == "" {
				t.Errorf("handed %q", p.ticketID())
			}
		})
	}
	all.Wait()
	late := r.signedInAs("Wu")
	late.get("/next").shows("are with other reviewers")
	late.get("/ticket?id=a").shows("Li has this ticket open")

	holder, _ := handed.Load("c")
	_, values := holder.(*page).form("decide")
	equal(t, "renewal", holder.(*page).do("POST", "/claim?id=c", values).status, 204)
	holder.(*page).do("POST", "/signout", values)
	equal(t, "after a sign-out", late.get("/next").ticketID(), "c")
	must(r.db.ExecContext(t.Context(), `UPDATE ticketsift.claims SET expires_at = now() WHERE ticket_id = 'e'`))
	equal(t, "after a lapse", r.signedInAs("Zhao").get("/next").ticketID(), "e")
}

func TestBulkDecidesOnlyWhatWasSeen(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.addDoubtful("a:1 &", "changed")
	r.add("failed", "别的", "")
	p := r.signedInAs("Li").get("/")
	r.add("changed", "改主意了", answer("其他", "", 0.3))
	action, values := p.form("bulk")
	values["pick"], values["action"] = []string{"1:" + url.QueryEscape("a:1 &"), "1:changed", "1:failed", "junk"}, []string{"accept"}
	p.do("POST", action, values).shows("Left alone: 3")
	equal(t, "decided", r.scalar(`SELECT string_agg(ticket_id, ',') FROM ticketsift.decisions`), "a:1 &")

	r.add("x", "别的", answer("其他", "", 0.9)) // scripts the reply that the retry will get
	p.submit("bulk", "action", "retry", "pick", "1:failed").shows("Sent to the model again")
	r.awaitEvent("failed", "closed")
}

const nestedText = "The lamp LMP-20 came with a cracked shade and no bulb, and one of the two MUG-7 is chipped.\nPlease refund me. I'm in Leeds."

const nestedAnswer = `{"reason":"damaged","bought_on":"2026-12-24","severity":3,"items":[
	{"sku":"LMP-20","quantity":1,"faults":["cracked shade","no\nbulb"]},{"sku":"MUG-7","quantity":9007199254740993,"faults":[]}],
	"address":{"city":"Leeds","post.code":"LS1"},"contact":["a","b"],"codes":null,"refund":true}`

func TestAnUntouchedFormGivesBackItsValues(t *testing.T) {
	t.Parallel()
	r := newRig(t, "testdata/returns.yaml")
	li := r.signedInAs("Li")
	for i, reply := range []string{
		nestedAnswer,
		`{"reason":"damaged","bought_on":null,"severity":1,"items":[],"address":null,"contact":null,"codes":[],"refund":null}`,
		`{"reason":"damaged","bought_on":null,"severity":5,"items":[{"sku":null,"quantity":2,"faults":["null","true","1"]}],
			"address":{"city":null,"post.code":null},"contact":7,"codes":["<&\">"],"refund":false}`,
	} {
		id := fmt.Sprint(i)
		r.add(id, id+nestedText, reply)
		li.get("/ticket?id="+id).submit("decide", "action", "save")
		e := r.entry(id)
		equal(t, "decision", e.Decision, store.Accept)
		equal(t, "the values are the reply's", form.Same(e.Data, []byte(reply)), true)
	}
	p := li.get("/ticket?id=0").submit("decide", "action", "save", "f.3.1.1", "0")
	equal(t, "a fault is shown at its field", strings.Contains(p.source, `flagged" data-path="items.1.quantity"`), true)
	p.submit("decide", "action", "save", "f.3", "1", "f.3.1.1", "2")
	equal(t, "items", gjson.GetBytes(r.entry("0").Data, "items.#.[sku,quantity]").Raw, `[["MUG-7",2]]`)
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"'></textarea></title></pre><blink onclick=x>{{.}}`
	r := newRig(t, "ecommerce")
	reply := strings.Replace(answer("其他", "", 0.3), "摘要", strings.ReplaceAll(markup, `"`, `\"`), 1)
	r.add(markup, "文字"+markup, reply)
	r.add("prose", "散文", markup)
	broken := r.call(200, "POST", "/classify", markup).Get("ticket_id").Str
	p, escaped := r.signedInAs(markup), url.QueryEscape(markup)
	pages := []*page{p.get("/?q=" + escaped), p.get("/ticket?id=prose"), p.get("/ticket?id=" + broken), p.get("/?code=" + escaped), p.get("/ticket?id=" + escaped)}
	pages = append(pages, pages[4].submit("decide", "action", "save", "note", markup), p.get("/ticket?id="+escaped), p.get("/quality"))
	for _, page := range pages {
		page.shows(markup)
		for n := range page.root.Descendants() {
			if _, scripted := attr(n, "onclick"); scripted || n.Data == "blink" {
				t.Errorf("%s has the ticket's markup as an element", page.url)
			}
		}
		equal(t, "policy", page.header.Get("Content-Security-Policy"), policy)
	}
}

func TestLanguageAndTheme(t *testing.T) {
	t.Parallel()
	p := newRig(t, "ecommerce").signedInAs("Li")
	p.header.Set("Accept-Language", "fr, zh-TW;q=0.8, en;q=0.5")
	p.get("/quality").shows("解析成功率")
	page := p.get("/prefer?lang=en&theme=dark&next=/quality")
	page.shows("Parse success")
	equal(t, "dark", strings.Contains(page.source, `data-theme="dark"`), true)
}

func TestEveryPhraseHasItsChinese(t *testing.T) {
	var source strings.Builder
	for _, name := range append(must(fs.Glob(files, "templates/*")), must(filepath.Glob("*.go"))...) {
		if !strings.HasSuffix(name, "_test.go") {
			source.Write(must(os.ReadFile(name)))
		}
	}
	var phrases []string
	for _, match := range regexp.MustCompile(`(?:\{\{t |\.say\(|Chart\(r, )"([^"]+)"(?:, "([^"]+)")?`).FindAllStringSubmatch(source.String(), -1) {
		phrases = append(phrases, given(match[1:])...)
	}
	for _, code := range ticket.Codes {
		phrases = append(phrases, reasons[string(code)].name, reasons[string(code)].advice)
	}
	for _, phrase := range phrases {
		if zh := chinese[phrase]; zh == "" || strings.Count(zh, "%") != strings.Count(phrase, "%") {
			t.Errorf("%q is translated as %q", phrase, zh)
		}
	}
}
