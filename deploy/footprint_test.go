//go:build deploy

package deploy

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/tidwall/gjson"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/testenv"
)

// TestFootprint measures what docs/operations.md sizes from, and fails if that has grown well past the page's figures.
func TestFootprint(t *testing.T) {
	const tickets = 10000
	atMost := func(what string, got, limit float64) {
		t.Helper()
		t.Logf("%s: %.0f", what, got)
		if got <= 0 || got > limit {
			t.Errorf("%s: the sizing allows for %.0f", what, limit)
		}
	}
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(text, 64)
		must(t, err)
		return n
	}
	page := func(url string) string {
		text, err := fetch(http.DefaultClient, http.MethodGet, url, "", nil)
		must(t, err)
		return text
	}
	db, monitor := newDatabase(t), freePort(t)
	db.migrate()
	provider := llmtest.New(t, llmtest.With("summary", `"用户反映收到的商品有质量问题，要求尽快安排退货退款"`))
	provider.Forget()
	env := settings{
		"DATABASE_URL": db.as("ticketsift_app"), "LLM_BASE_URL": provider.URL, "LLM_MODEL": "scripted",
		"NATS_URL":         testenv.NATS(t, func(o *server.Options) { o.HTTPPort = monitor }).URL(),
		"TICKETSIFT_TOKEN": rand.Text(), "TICKETSIFT_HTTP_ADDR": freeAddr(t),
	}
	for _, command := range []string{"worker", "serve"} {
		own := maps.Clone(env)
		own["TICKETSIFT_METRICS_ADDR"] = freeAddr(t)
		startService(t, own, command)
		resident := regexp.MustCompile(`\nprocess_resident_memory_bytes (\S+)`).FindStringSubmatch(page("http://" + own["TICKETSIFT_METRICS_ADDR"] + "/metrics"))
		atMost("MiB of an idle "+command, number(resident[1])/(1<<20), 100)
	}

	var lines strings.Builder
	examples, size := gjson.Get(read(t, "../docs/examples/ecommerce.jsonl"), "..#.text").Array(), 0
	for n := range tickets {
		text := fmt.Sprintf("%s #%d", examples[n%len(examples)].Str, n) // unique, so that each has a call of its own
		size += len(text)
		fmt.Fprintf(&lines, `{"ticket_id":"T-%010d","text":%s}`+"\n", n, gjson.AppendJSONString(nil, text))
	}
	succeed(t, ticketsift(t, env, "submit", "--wait", write(t, t.TempDir(), "tickets.jsonl", lines.String())))
	t.Logf("bytes of text a ticket: %d", size/tickets)

	stream := gjson.Get(page(fmt.Sprintf("http://127.0.0.1:%d/jsz?streams=true", monitor)), `account_details.0.stream_detail.#(name=="TICKETS").state`)
	atMost("bytes a ticket in the stream", stream.Get("bytes").Num/tickets, 250)
	perTicket := func(table string) float64 {
		return number(db.query("ticketsift_owner", "SELECT pg_total_relation_size('"+table+"')")) / tickets
	}
	atMost("bytes a ticket in the ledger", perTicket("ticketsift.tickets"), 1800)
	atMost("bytes a ticket in the profile's table", perTicket("ticket_classification"), 600)
	succeed(t, ticketsift(t, env, "prune", "--before=0s"))
	db.query("ticketsift_owner", "VACUUM FULL ticketsift.tickets")
	atMost("bytes a ticket in the pruned ledger", perTicket("ticketsift.tickets"), 1000)
}
