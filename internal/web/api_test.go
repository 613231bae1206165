package web

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/testenv"
	"ticketsift/store"
)

func TestClassifyStoresWhatItAnswers(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	good := r.add("good", "订单12345678在哪", answer("物流查询", "12345678", 0.9))
	equal(t, "answer", good.Get("[status,data.order_id,raw.category]").Raw, `["ok","12345678","物流查询"]`)
	equal(t, "row", r.scalar(`SELECT order_id FROM ticket_classification`), "12345678")
	equal(t, "refused", r.add("no", "别的", "").Get("code").Str, "refused")
	r.awaitEvent("no", "refused")
	bad := r.call(200, "POST", "/classify", "{nonsense")
	equal(t, "nonsense", r.call(200, "GET", "/api/tickets/"+bad.Get("ticket_id").Str, "").Get("code").Str, "bad_message")

	for _, id := range []string{"a/b", "/", "..", "a//b/", "单 ?#%+"} {
		r.add(id, "", "")
		path := "/api/tickets/" + strings.ReplaceAll(url.PathEscape(id), ".", "%2E")
		equal(t, "id", r.call(200, "GET", path, "").Get("ticket_id").Str, id)
	}
	for _, id := range []string{"missing", "%00", "%FF"} {
		r.call(404, "GET", "/api/tickets/"+id, "")
		r.call(404, "POST", "/api/reviews/"+id, `{"action":"dismiss","revision":1}`)
	}
}

func TestLimitsAndFaults(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.call(413, "POST", "/classify", strings.Repeat(" ", maxBody+1))
	check(r.room.Acquire(t.Context(), budget))
	r.call(429, "POST", "/classify", payload("t", "text"))
	r.room.Release(minWeight)
	chunked := func(size int) int {
		request, response := httptest.NewRequest("POST", "/classify", io.MultiReader(strings.NewReader(strings.Repeat(" ", size)))), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+sharedToken)
		r.ServeHTTP(response, request)
		return response.Code
	}
	equal(t, "bodies of unknown length, with little room", [2]int{chunked(minWeight + 1), chunked(minWeight)}, [2]int{429, 200})
	r.room.Release(budget - minWeight)
	equal(t, "a large body of unknown length", chunked(maxBody+1), 413)
	for _, query := range []string{"status=failed", "code=x", "field=x=y", "field=category=x", "age=old", "order=x", "limit=0", "limit=501", "after=x", "q=%00", "q=100%", "after=1_%FF"} {
		r.call(400, "GET", "/api/reviews?"+query, "")
	}
	r.call(400, "GET", "/api/status?window=soon", "")
	check(r.store.Close())
	r.call(503, "GET", "/api/reviews", "")
	r.stop()
}

func TestAStopAnswersTheRequestsUnderWay(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	hold, code := make(chan struct{}), make(chan string)
	r.replies.Store("slow", llmtest.Reply{Content: answer("其他", "", 0.9), Hold: hold})
	go func() { code <- r.add("t", "slow", "").Get("code").Str }()
	testenv.Eventually(t, "the call", func() bool { return r.model.Calls() == 1 })
	go r.stop()
	testenv.Eventually(t, "the listener to close", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(r.url, "http://"))
		return err != nil || conn.Close() != nil
	})
	close(hold)
	equal(t, "code", <-code, "ok")
}

func TestReviewsAreFilteredAndPaged(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.add("a", "My PARCEL 100% lost", answer("其他", "", 0.3))
	r.add("b", "鞋子要退货", answer("退换货", "", 0.3))
	r.add("c", "快递到哪了", answer("物流查询", "", 0.9))
	r.add("d", "鞋子有毒", "")
	r.add("fine", "鞋子有货吗", answer("售前咨询", "", 0.9))
	li := r.signedInAs("Li")
	for query, want := range map[string]string{
		"": "abcd", "order=newest": "dcba", "code=refused&code=business_check": "cd", "field=category=退换货": "b",
		"field=urgency=中&field=confidence=0.3": "ab", "field=order_id=(null)": "abc", "q=鞋子": "bd", "q=鞋子+退货": "b",
		"q=Parcel": "a", "q=%25": "a", "q=_": "", "q=摘要": "abc", "q=summary": "", "age=over-1h": "", "age=under-1d": "abcd",
	} {
		got := ""
		for after, more := "", true; more; more = after != "" {
			page := r.call(200, "GET", "/api/reviews?limit=3&"+must(url.ParseQuery(query)).Encode()+"&after="+url.QueryEscape(after), "")
			for _, review := range page.Get("reviews").Array() {
				got += review.Get("ticket_id").Str
			}
			after = page.Get("next").Str
		}
		equal(t, query, got, want)

		desk := li.get("/?" + must(url.ParseQuery(query)).Encode())
		desk.shows(fmt.Sprint(len(want), " waiting"))
		got = ""
		for _, match := range regexp.MustCompile(`name="pick" value="1:(.)"`).FindAllStringSubmatch(desk.source, -1) {
			got += match[1]
		}
		equal(t, query+" at the desk", got, want)
	}
}

func TestResolve(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.addDoubtful("t")
	for body, status := range map[string]int{
		`{"action":"accept"}`: 400, `{"action":"accept","revision":1,"colour":1}`: 400, `[`: 400,
		`{"action":"accept","revision":1,"by":"mei"}`: 400, `{"action":"accept","revision":2}`: 409,
		`{"action":"shred","revision":1}`: 422, `{"action":"correct","revision":1}`: 422,
		`{"action":"accept","revision":1,"data":{"urgency":"高"}}`:   422,
		`{"action":"correct","revision":1,"data":{"confidence":7}}`: 422,
		`{"action":"correct","revision":1,"data":{"colour":"red"}}`: 422,
		`{"action":"accept","revision":1,"note":"\u0000"}`:          422,
	} {
		r.call(status, "POST", "/api/reviews/t", body)
	}
	// A complaint that needs no human breaks a rule, which a person may do.
	done := r.callAs(meiToken, 200, "POST", "/api/reviews/t", `{"action":"correct","revision":1,"data":{"category":"投诉"},"by":"Li"}`)
	equal(t, "ticket", done.Get("[status,open,data.category,model_data.category,decisions.0.by]").Raw, `["ok",false,"投诉","退换货","Mei"]`)
	equal(t, "row", r.scalar(`SELECT status || category || summary FROM ticket_classification`), "ok投诉摘要")
	r.awaitEvent("t", "closed")
	r.call(409, "POST", "/api/reviews/t", `{"action":"accept","revision":1}`)
	r.addDoubtful("t")
	equal(t, "after a redelivery", r.entry("t").Decision, store.Correct)
}

func TestARetryLeavesTheQueueUntilItIsDone(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.add("t", "在吗", "")
	hold := make(chan struct{})
	r.replies.Store("在吗", llmtest.Reply{Content: answer("其他", "", 0.3), Hold: hold})
	r.call(200, "POST", "/api/reviews/t", `{"action":"retry","revision":1}`)
	equal(t, "queue", r.call(200, "GET", "/api/reviews", "").Get("reviews").Raw, "[]")
	equal(t, "handed out", r.signedInAs("Li").get("/next").ticketID(), "")
	close(hold)
	testenv.Eventually(t, "the new answer", func() bool {
		return r.call(200, "GET", "/api/reviews", "").Get("reviews.0.code").Str == "low_confidence"
	})
}

func TestResolvingDoesNotImproveTheModelsRates(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	equal(t, "no tickets", r.call(200, "GET", "/api/status", "").Get("parse_success").Raw, `{"rate":null,"count":0,"of":0,"alarm":false}`)
	r.addDoubtful("a", "b")
	r.add("fine", "有货吗", answer("售前咨询", "", 0.9))
	r.add("no", "别的", "")
	r.call(200, "POST", "/api/reviews/a", `{"action":"accept","revision":1}`)
	r.call(200, "POST", "/api/reviews/b", `{"action":"accept","revision":1}`)
	r.call(200, "POST", "/api/reviews/b", `{"action":"correct","revision":2,"data":{"category":"其他"}}`)
	check(r.store.NoteBacklog(t.Context(), 90*time.Second))
	check(r.store.NoteBacklog(t.Context(), 10*time.Second))
	for _, window := range []string{"24h", "7d", "90d"} {
		report := r.call(200, "GET", "/api/status?window="+window, "")
		for path, want := range map[string]string{
			"parse_success.[count,of,alarm]": "[3,4,true]", "review_rate.[count,of,alarm]": "[2,3,true]",
			"overturn_rate.[count,of,alarm]": "[1,2,true]", "refusal_rate.[count,of,alarm]": "[1,4,false]",
			"overturns.0.[value,share.rate]": `["退换货",0.5]`, "open": "1", "backlog.tickets": "0", "peak_backlog_seconds": "90",
			"fields.0.values.#.[value,share.count]": `[["退换货",1],["售前咨询",1],["其他",1]]`,
		} {
			equal(t, path, report.Get(path).Raw, want)
		}
		var tickets int64
		for _, n := range report.Get("steps.#.tickets").Array() {
			tickets += n.Int()
		}
		equal(t, "tickets in the steps", tickets, 4)
		equal(t, "cost", report.Get("cost").Num, (2*report.Get("tokens.prompt").Num+8*report.Get("tokens.completion").Num)/1e6)
	}
}

func TestErasureLeavesNothingInTheQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.addDoubtful("erased", "deleted")
	li := r.signedInAs("Li")
	li.get("/ticket?id=erased")
	const left = `SELECT (SELECT count(*) FROM ticketsift.queue) || ' ' || (SELECT count(*) FROM ticketsift.claims)`
	equal(t, "before", r.scalar(left), "2 1")
	check(r.store.Erase(t.Context(), "erased"))
	must(r.db.ExecContext(t.Context(), `DELETE FROM ticketsift.tickets WHERE ticket_id = 'deleted'`))
	equal(t, "after", r.scalar(left), "0 0")
	li.get("/ticket?id=erased").shows("This ticket was erased")
	r.call(200, "GET", "/api/tickets/erased", "")
}

func TestTheQueueFollowsTheLedger(t *testing.T) {
	t.Parallel()
	r, random := newRig(t, "ecommerce"), rand.New(rand.NewPCG(1, 2))
	for step := range 60 {
		id := fmt.Sprint(random.IntN(4))
		e, err := r.store.Entry(t.Context(), id)
		if err != nil || random.IntN(2) == 0 {
			r.add(id, fmt.Sprintf("第%d版。", step), []string{"", answer("其他", "", 0.3), answer("其他", "", 0.9)}[random.IntN(3)])
		} else {
			action := []store.Action{store.Accept, store.Dismiss}[random.IntN(2)]
			if err := r.store.Decide(t.Context(), store.Decision{TicketID: id, Revision: e.Revision, Action: action}); err != nil && !refused(err) {
				t.Fatal(err)
			}
		}
		equal(t, "rows that differ", r.scalar(`SELECT count(*) FROM ((TABLE ticketsift.queue EXCEPT TABLE ticketsift.queue_source)
			UNION ALL (TABLE ticketsift.queue_source EXCEPT TABLE ticketsift.queue)) d`), "0")
	}
}

func TestABacklogIsReportedAndSampled(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	publisher := must(r.Engine.Broker.NewPublisher(t.Context()))
	check(publisher.Publish(t.Context(), []byte(payload("t", "在吗"))))
	check(publisher.Flush(t.Context()))
	r.signedInAs("Li").get("/quality").shows("no worker is taking them")
	testenv.Eventually(t, "a sample", func() bool { return r.call(200, "GET", "/api/status", "").Get("peak_backlog_seconds").Int() > 0 })
}
