//go:build deploy

package deploy

import (
	"fmt"
	"strings"
	"testing"
)

func TestAlerts(t *testing.T) {
	run(t, nil, "promtool", "check", "rules", alertsFile)
	run(t, nil, "promtool", "test", "rules", "testdata/alerts_test.yaml")
}

func TestDashboardQueriesParse(t *testing.T) {
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range panelQueries(t) {
		rules += fmt.Sprintf("  - {record: query_%d, expr: %q}\n", i, strings.ReplaceAll(query, "$__rate_interval", "5m"))
	}
	run(t, nil, "promtool", "check", "rules", write(t, t.TempDir(), "rules.yaml", rules))
}
