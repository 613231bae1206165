//go:build deploy

package deploy

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/tidwall/gjson"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/testenv"
)

// TestCompose has Compose resolve the file, and runs its commands and settings against local servers.
func TestCompose(t *testing.T) {
	postgres := testenv.Postgres(t).URL()
	const password = "p@ss/w:rd" // would break a URL
	run(t, settings{}, "psql", postgres, "-Xc", "CREATE ROLE owner LOGIN PASSWORD '"+password+"'", "-c", "CREATE DATABASE ticketsift OWNER owner")
	dir, token := t.TempDir(), rand.Text()
	file := write(t, dir, "deploy/compose.yaml", read(t, "compose.yaml"))
	compose := func(env string) []string {
		return []string{"--env-file", write(t, dir, ".env", env), "-f", file, "config", "--format=json"}
	}
	expectFailure(t, tool(settings{"HOME": dir}, "docker-compose", compose("")...), "set it in .env")
	project := gjson.Parse(run(t, settings{"HOME": dir}, "docker-compose", compose(fmt.Sprintf(
		"POSTGRES_PASSWORD=%s\nTICKETSIFT_NATS_TOKEN=1a2b\nTICKETSIFT_TOKEN=%s\nLLM_BASE_URL=%s\nLLM_MODEL=scripted\n",
		password, token, llmtest.New(t, llmtest.Right).URL))...))
	for _, host := range texts(project.Get("services.@values.#.ports.#.host_ip|@flatten")) {
		expect(t, "a published address", host, "127.0.0.1")
	}

	config, err := server.ProcessConfigFile(write(t, dir, "nats.conf", project.Get("configs.nats.content").Str))
	must(t, err)
	expect(t, "fsync on each write", config.SyncAlways, true)
	expect(t, "NATS's folder", config.StoreDir, project.Get("services.nats.volumes.0.target").Str)
	nats := testenv.NATS(t, func(o *server.Options) { o.Authorization = config.Authorization })
	local, err := url.Parse(postgres)
	must(t, err)

	env, hosts := settings{}, strings.NewReplacer("nats://nats:4222", nats.URL(), "ticketsift@postgres:5432", "owner@"+local.Host)
	for _, name := range []string{"worker", "serve"} {
		service := project.Get("services." + name)
		for variable, value := range service.Get("environment").Map() {
			env[variable] = hosts.Replace(value.Str)
		}
		env["TICKETSIFT_METRICS_ADDR"], env["TICKETSIFT_HTTP_ADDR"] = freeAddr(t), freeAddr(t)
		startService(t, env, texts(service.Get("command"))...)
	}
	submit(t, env, 1, 3)
	classify(t, env["TICKETSIFT_HTTP_ADDR"], token)
}
