//go:build bench

package web

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"ticketsift/internal/display"
	"ticketsift/internal/web/quality"
	"ticketsift/store"
)

const benchTickets = 1_000_000

// load fills the ledger by SQL, through its triggers: tickets of about 120 Chinese characters with
// their traces, spread over 90 days, of which every tenth is open.
func (r *rig) load() {
	const chunk = 50_000
	for from := 0; from < benchTickets; from += chunk {
		must(r.db.Exec(`
			INSERT INTO ticketsift.tickets (profile, ticket_id, created_at, published_at, sequence, text_hash, message, text, version,
				ask_hash, judge_hash, forced, reasked, model_code, model, data, raw, errors, attempts, facets)
			SELECT 'ecommerce', 't' || i, at, at, i, hash, convert_to(text, 'UTF8'), text, 1, hash, hash, false, i % 13 = 0, code, 'scripted',
				data::jsonb, data, CASE WHEN code <> 'ok' THEN '[{"layer":"rules","field":"order_id","message":"is missing"}]' END,
				'[{"model":"scripted","mode":"json_schema","answered":true,"reply":' || to_json(data) || '}]',
				concat_ws(U&'\001F', 'category=' || category, 'urgency=' || urgency, 'order_id=(set)', 'need_human=false', 'confidence=0.' || i % 7 + 3, 'summary=(set)')
			FROM (SELECT i, now() - ($3 - i) * interval '90 days' / $3 AS at, md5(i::text)::uuid AS hash,
					(ARRAY['物流查询', '退换货', '售前咨询', '投诉', '其他'])[i / 10 % 5 + 1] AS category, (ARRAY['高', '中', '低'])[i % 3 + 1] AS urgency,
					CASE WHEN i % 10 > 0 THEN 'ok' ELSE (ARRAY['low_confidence', 'business_check', 'ungrounded', 'spot_check'])[i / 10 % 4 + 1] END AS code,
					'订单' || 202600000000 + i || repeat('付款已经三天了还没有发货，客服一直没人回复，请尽快处理，不然就退款吧。', 3) AS text
				FROM generate_series($1::int, $2::int) i) t,
			concat('{"category":"', category, '","urgency":"', urgency, '","order_id":"', 202600000000 + i,
				'","need_human":false,"confidence":0.', i % 7 + 3, ',"summary":"付款三天未发货，要求尽快处理。"}') data`, from+1, from+chunk, benchTickets))
		must(r.db.Exec(`DELETE FROM ticketsift.outbox`)) // the events are not what is measured
	}
	check(r.store.FoldTallies(r.Context()))
	must(r.db.Exec(`VACUUM ANALYZE`)) // as autovacuum would have, over 90 days
	equal(r, "open tickets", r.scalar(`SELECT count(*) FROM ticketsift.queue`), fmt.Sprint(benchTickets/10))
}

// BenchmarkMillion reports each page's median and slowest time, and fails if a median is over 200 ms.
func BenchmarkMillion(b *testing.B) {
	r := newRig(b, "ecommerce")
	r.load()
	li := r.signedInAs("Li")
	measure := func(name string, answer func() []byte, want string) {
		b.Run(name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				got := answer()
				if times = append(times, time.Since(began)); !bytes.Contains(got, []byte(want)) {
					b.Fatalf("no %q in %s", want, got)
				}
			}
			slices.Sort(times)
			median := times[len(times)/2]
			b.ReportMetric(median.Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)-1].Seconds()*1000, "slowest-ms")
			if median > 200*time.Millisecond {
				b.Errorf("the median is %v", median)
			}
		})
	}
	for _, c := range []struct{ name, path, want string }{
		{"queue", "/", "100,000 waiting"},
		{"queue-deep", "/?after=" + store.Cursor(time.Now().Add(-24*time.Hour), ""), "Next page"},
		{"queue-filters", "/?code=ungrounded&age=over-7d&field=" + url.QueryEscape("category=投诉") + "&field=" + url.QueryEscape("urgency=高"), "Next page"},
		{"queue-filter-none", "/?field=need_human%3Dtrue", "Nothing matches"},
		{"search-all", "/?q=" + url.QueryEscape("退款"), "100,000 waiting"},
		{"search-one", "/?q=202600999990", ">1 waiting"},
		{"search-none", "/?q=" + url.QueryEscape("发票"), "Nothing matches"},
		{"ticket", "/ticket?id=t500000", "</mark>"},
		{"next-ticket", "/next", "</mark>"},
		{"quality-24h", "/quality", "Parse success"},
		{"quality-90d", "/quality?window=90d", "Parse success"},
	} {
		measure(c.name, func() []byte {
			response, err := li.client.Do(must(http.NewRequest(http.MethodGet, r.url+c.path, nil)))
			check(err)
			defer response.Body.Close()
			return must(io.ReadAll(response.Body))
		}, c.want)
	}
	measure("status", func() []byte {
		var out bytes.Buffer
		report := must(quality.Read(b.Context(), r.store, time.Now().Add(-24*time.Hour), r.Prices))
		display.Status(&out, report, report.AddBacklog(b.Context(), r.Engine.Broker))
		return out.Bytes()
	}, "100000, the oldest")
}
