//go:build deploy

package deploy

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/tidwall/gjson"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/testenv"
)

func TestChart(t *testing.T) {
	c := startCluster(t)
	t.Run("defaults", func(t *testing.T) { testDefaults(t, c.namespace(t, "defaults")) })
	c.installCRDs(t)
	t.Run("everything", func(t *testing.T) { testEverything(t, c.namespace(t, "everything")) })
}

func testDefaults(t *testing.T, n *namespace) {
	_, err := n.call(http.MethodPost, n.path("v1", "pods?dryRun=All"), "application/json",
		`{"metadata":{"name":"plain"},"spec":{"containers":[{"name":"plain","image":"plain"}]}}`)
	if err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		t.Fatalf("the namespace is not restricted: %v", err)
	}
	database, nats, token := testenv.Postgres(t), testenv.NATS(t), rand.Text()
	n.makeSecret("ticketsift", settings{"DATABASE_URL": database.URL(), "NATS_URL": nats.URL(), "LLM_API_KEY": "key", "TICKETSIFT_TOKEN": token})
	succeed(t, n.helm())
	succeed(t, n.helm("--set", "llm.model=scripted,llm.baseURL="+llmtest.New(t, llmtest.Right).URL))

	worker, serve := n.deploy("worker"), n.deploy("serve")
	expect(t, "the worker's copy of serve's token", worker.env["TICKETSIFT_TOKEN"], "")
	submit(t, worker.env, 1, 5)
	submit(t, worker.env, 1, 5) // duplicates
	classify(t, serve.addrs[n.get("v1", "services/ticketsift").Get("spec.ports.0.targetPort").Str], token)
	scrape := func() string {
		text, err := fetch(http.DefaultClient, http.MethodGet, "http://"+worker.addrs["metrics"]+"/metrics", "", nil)
		must(t, err)
		return text
	}
	expectExported(t, scrape())

	nats.Stop()
	database.Crash()
	testenv.Eventually(t, "the pause", func() bool { return strings.Contains(scrape(), `reason="broker"} 1`) })
	for _, p := range []*pod{worker, serve} {
		_, err = fetch(http.DefaultClient, http.MethodGet, p.probeURL("livenessProbe"), "", nil)
		must(t, err)
	}
	database.Start()
	nats.Start()
}

func testEverything(t *testing.T, n *namespace) {
	db, provider, token := newDatabase(t), llmtest.New(t, llmtest.Right), rand.Text()
	monitor := freePort(t)
	nats := testenv.NATS(t, func(o *server.Options) { o.Authorization, o.HTTPPort = token, monitor })
	var exports atomic.Int64
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { exports.Add(1) }))
	t.Cleanup(collector.Close)
	issuer := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer":%[1]q,"authorization_endpoint":%[1]q,"token_endpoint":%[1]q,"jwks_uri":%[1]q}`, "https://"+r.Host)
	}))
	t.Cleanup(issuer.Close)
	n.makeSecret("files", settings{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}))})
	n.makeSecret("owner", settings{"DATABASE_URL": db.as("ticketsift_owner")})
	n.makeSecret("app", settings{
		"DATABASE_URL": db.as("ticketsift_app"), "NATS_URL": nats.URL(), "TICKETSIFT_NATS_TOKEN": token,
		"LLM_API_KEY": "key", "TICKETSIFT_TOKEN": token, "TICKETSIFT_OIDC_CLIENT_SECRET": rand.Text(),
	})
	profile := strings.Replace(read(t, "../internal/profile/builtin/ecommerce.yaml"), "name: ecommerce", "name: shop", 1)
	install := func(profile string) {
		n.helmWithHook("--values", "testdata/everything.yaml", "--set-file", "profile.yaml="+write(t, t.TempDir(), "shop.yaml", profile),
			"--set", "llm.baseURL="+provider.URL, "--set", "env.OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL,
			"--set", "serve.env.TICKETSIFT_OIDC_ISSUER="+issuer.URL)
	}
	install(profile)

	worker, serve := n.deploy("worker"), n.deploy("serve")
	expect(t, "GOMEMLIMIT", worker.env["GOMEMLIMIT"], "1638MiB")
	expect(t, "serve's copy of the worker's setting", serve.env["TICKETSIFT_MAX_RPM"], "")
	expect(t, "the public URL", serve.env["TICKETSIFT_PUBLIC_URL"], "https://"+n.get("networking.k8s.io/v1", "ingresses/ticketsift").Get("spec.rules.0.host").Str)
	submit(t, worker.env, 1, 5)
	classify(t, serve.addrs["http"], token)
	replay := n.get("batch/v1", "jobs/ticketsift-replay-first")
	succeed(t, n.prepare(replay).cmd)
	expect(t, "model calls after a forced replay", provider.Calls(), 11)
	if exports.Load() == 0 {
		t.Error("no trace was exported")
	}

	// KEDA finds the consumer by these names, on NATS's monitoring port.
	trigger := n.get("keda.sh/v1alpha1", "scaledobjects/ticketsift-worker").Get("spec.triggers.0.metadata")
	jsz, err := fetch(http.DefaultClient, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/jsz?consumers=true", monitor), "", nil)
	must(t, err)
	if !gjson.Get(jsz, fmt.Sprintf("account_details.0.stream_detail.#(name==%s).consumer_detail.#(name==%s).num_pending",
		trigger.Get("stream").Raw, trigger.Get("consumer").Raw)).Exists() {
		t.Errorf("NATS has no consumer for the trigger %s", trigger)
	}
	installed := n.get("monitoring.coreos.com/v1", "prometheusrules/ticketsift").Get("spec.groups.#.rules|@flatten").Array()
	for i, r := range alerts(t) {
		expect(t, r.Alert, installed[i].Get("expr").Str, r.Expr)
	}
	expect(t, "the dashboard", n.get("v1", "configmaps/ticketsift-dashboard").Get(`data.ticketsift\.json`).Str, read(t, dashboardFile))
	expectSelected(t, n, n.get("monitoring.coreos.com/v1", "podmonitors/ticketsift").Get("spec.selector.matchLabels"), "serve worker")
	expectSelected(t, n, n.get("networking.k8s.io/v1", "networkpolicies/ticketsift").Get("spec.podSelector.matchLabels"), "serve worker")
	expectSelected(t, n, n.get("policy/v1", "poddisruptionbudgets/ticketsift-worker").Get("spec.selector.matchLabels"), "worker")
	expectSelected(t, n, n.get("v1", "services/ticketsift").Get("spec.selector"), "serve")

	// A new field: the hook adds its column while the old pods run. The pods roll, KEDA's count stays, and the replay is not repeated.
	_, err = n.call(http.MethodPatch, n.path("apps/v1", "deployments/ticketsift-worker/scale"), "application/merge-patch+json", `{"spec":{"replicas":5}}`)
	must(t, err)
	before := n.get("apps/v1", "deployments/ticketsift-worker")
	install(strings.NewReplacer("version: 1", "version: 2", "  properties:\n", "  properties:\n    brand: {type: [string, \"null\"]}\n").Replace(profile))
	after := n.get("apps/v1", "deployments/ticketsift-worker")
	if after.Get("spec.template").Raw == before.Get("spec.template").Raw {
		t.Error("a new profile does not roll the pods")
	}
	expect(t, "replicas", after.Get("spec.replicas").Int(), 5)
	expect(t, "the replay Job", n.get("batch/v1", "jobs/ticketsift-replay-first").Get("metadata.uid").Str, replay.Get("metadata.uid").Str)
	submit(t, worker.env, 6, 10)
	n.deploy("worker")
	expect(t, "rows without the new field", db.query("reader", "SELECT count(*) FROM ticket_classification WHERE brand IS NULL"), "11")
}

// expectSelected checks which Deployments' pods have all of the labels.
func expectSelected(t *testing.T, n *namespace, labels gjson.Result, want string) {
	t.Helper()
	var selected []string
	for _, template := range n.get("apps/v1", "deployments").Get("items.#.spec.template").Array() {
		has, all := template.Get("metadata.labels").Map(), true
		for name, value := range labels.Map() {
			all = all && has[name].Str == value.Str
		}
		if all {
			selected = append(selected, template.Get("spec.containers.0.name").Str)
		}
	}
	expect(t, "pods with "+labels.Raw, strings.Join(selected, " "), want)
}

func TestChartRefusesBadValues(t *testing.T) {
	const keda = "keda.enabled=true,keda.natsMonitoringEndpoint=nats:8222,"
	for values, message := range map[string]string{
		"worker.replica=3":                           "replica",
		"service.port=99999":                         "port",
		"worker.resources.limits.memory=1G":          "memory",
		"llm.baseURL=https://user:key@example.com":   "baseURL",
		"replay.run=Not_A_Name":                      "run",
		"env.LLM_API_KEY=key":                        "LLM_API_KEY is a secret",
		"serve.env.TICKETSIFT_TOKEN=token":           "TICKETSIFT_TOKEN is a secret",
		"worker.env.TICKETSIFT_DRAIN=10m":            "drainSeconds",
		"profile.yaml=shop.yaml":                     "--set-file",
		"ingress.enabled=true":                       "needs ingress.host",
		"ingress.enabled=true,serve.enabled=false":   "needs serve.enabled",
		"keda.enabled=true":                          "needs keda.natsMonitoringEndpoint",
		keda + "keda.minReplicas=0":                  "minReplicas",
		keda + "keda.minReplicas=9":                  "above keda.maxReplicas",
		"keda.natsMonitoringEndpoint=http://nats:80": "natsMonitoringEndpoint",
	} {
		expectFailure(t, tool(settings{"HOME": t.TempDir()}, "helm", "template", chart, "--set", values), message)
	}
}
