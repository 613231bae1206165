// Package deploy has no code, only tests of the files that deploy ticketsift.
// Those that need other programs are behind the build tag deploy.
package deploy

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"ticketsift/internal/telemetry"
)

const (
	chart         = "helm/ticketsift"
	alertsFile    = chart + "/monitoring/alerts.yaml"
	dashboardFile = chart + "/monitoring/dashboard.json"
	manual        = "../docs/operations.md"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

type rule struct {
	Alert, Expr string
	Annotations struct{ Runbook string }
}

func alerts(t *testing.T) (rules []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	must(t, yaml.Unmarshal([]byte(read(t, alertsFile)), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("no alerts found")
	}
	return rules
}

func panelQueries(t *testing.T) (queries []string) {
	dashboard := read(t, dashboardFile)
	for _, query := range gjson.Get(dashboard, "panels.#.targets.#.expr|@flatten").Array() {
		queries = append(queries, query.Str)
	}
	if !gjson.Valid(dashboard) || len(queries) == 0 {
		t.Fatal("the dashboard is not JSON with queries")
	}
	return queries
}

var (
	selector = regexp.MustCompile(`\b((?:ticketsift|process|go)_\w+)(?:\{([^}]*)\})?`)
	matcher  = regexp.MustCompile(`(\w+)(?:=~|!~|!=|=)"([^"$]+)"`)
	grouping = regexp.MustCompile(`by \(([^)]*)\)`)
)

// expectExported fails for each metric, label or label value that is queried and is not in a scrape.
func expectExported(t *testing.T, scrape string) {
	t.Helper()
	queries := panelQueries(t)
	for _, variable := range gjson.Get(read(t, dashboardFile), `templating.list.#(type=="query")#.query`).Array() {
		queries = append(queries, variable.Str)
	}
	for _, r := range alerts(t) {
		queries = append(queries, r.Expr)
	}
	has := func(metric, label string) bool {
		return regexp.MustCompile(`(?m)^` + metric + `\b.*` + regexp.QuoteMeta(label)).MatchString(scrape)
	}
	for _, query := range queries {
		selectors := selector.FindAllStringSubmatch(query, -1)
		if selectors == nil {
			t.Errorf("no known metric in: %s", query)
		}
		for _, s := range selectors {
			wanted := []string{""}
			for _, m := range matcher.FindAllStringSubmatch(s[2], -1) {
				for value := range strings.SplitSeq(m[2], "|") {
					wanted = append(wanted, m[1]+`="`+value+`"`)
				}
			}
			for _, by := range grouping.FindAllStringSubmatch(query, -1) {
				for label := range strings.SplitSeq(by[1], ", ") {
					if label != "namespace" { // Prometheus adds the namespace
						wanted = append(wanted, label+"=")
					}
				}
			}
			if i := slices.IndexFunc(wanted, func(label string) bool { return !has(s[1], label) }); i >= 0 {
				t.Errorf("%s{%s} is not exported, and is used in: %s", s[1], wanted[i], query)
			}
		}
	}
}

// scrapeRegistry gives a first series to the metrics that get theirs from a running engine.
// The chart's test makes the same check against the binary.
func scrapeRegistry(t *testing.T) string {
	m := telemetry.NewMetrics("ecommerce")
	m.Reused.WithLabelValues("duplicate")
	m.ProviderDown.WithLabelValues("bad_key")
	m.Paused.WithLabelValues("provider")
	w := httptest.NewRecorder()
	m.Handler(nil, nil).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func TestQueriedMetricsAreExported(t *testing.T) { expectExported(t, scrapeRegistry(t)) }

func TestMetricsAreDocumented(t *testing.T) {
	page := read(t, manual)
	for _, m := range regexp.MustCompile(`# TYPE ticketsift_(\w+)`).FindAllStringSubmatch(scrapeRegistry(t), -1) {
		if !strings.Contains(page, "`"+m[1]+"`") {
			t.Errorf("%s lacks the metric %s", manual, m[1])
		}
	}
}

func TestAlertsHaveRunbooksAndTests(t *testing.T) {
	page, tests := read(t, manual), read(t, "testdata/alerts_test.yaml")
	for _, r := range alerts(t) {
		link := "docs/operations.md#" + strings.ToLower(r.Alert)
		if r.Annotations.Runbook != link || !strings.Contains(page, "\n### "+r.Alert+"\n") {
			t.Errorf("%s has no runbook at %s", r.Alert, link)
		}
		if !strings.Contains(tests, link) {
			t.Errorf("no test makes %s fire", r.Alert)
		}
	}
}
