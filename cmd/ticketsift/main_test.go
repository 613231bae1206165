package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/testenv"
)

// fail returns the output of a command that must fail.
func (r *rig) fail(words ...string) string {
	r.Helper()
	p := r.start(words...)
	if p.wait() == nil {
		r.Fatalf("%q succeeded:\n%s", words, &p.output)
	}
	return p.output.String()
}

func (r *rig) says(output string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			r.Errorf("%q is missing from:\n%s", part, output)
		}
	}
}

func TestFromAFileToRowsAndBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.NATS(t).URL(), testenv.Database(t), llmtest.InTurn(llmtest.With("confidence", "93"), func(q llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Content: "```json\n" + llmtest.Answer(q.Prompt, "summary", `"=1+1"`) + "\n```\x1b[2J"}
	}))
	r.says(r.fail("show", "001"), "ticketsift migrate")
	r.run("migrate")
	worker := r.start("worker")
	r.write("in.csv", "工单编号;工单内容\n001;订单202610110087要退货\n002;\n;no id\n")
	r.says(r.fail("submit", "in.csv", "--out", "out.csv"), "line 4", "Submitted 2 tickets", "1 ok, 0 needs_review, 1 failed")
	out, err := os.ReadFile(filepath.Join(r.dir, "out.csv"))
	r.check(err)
	r.says(string(out), "001,ok,ok,退换货,中,202610110087,false,0.93,'=1+1", "002,failed,empty_input")

	r.says(r.run("show", "001"), "attempt 2", "mode json_schema", "[bounds] confidence", "[syntax]", "300 prompt", "stop", `\x1b[2J`)
	r.says(r.run("replay", "--dry-run", "--force"), "About 2 calls and 700 tokens")
	r.says(r.run("LLM_MODEL=another", "replay", "--compare"), "0 of 1 sampled tickets would change")
	r.says(r.run("replay", "--since", "1d", "--status", "ok"), "0  sent to the model")
	r.says(r.run("reconcile"), "agree")
	r.check(worker.stop())

	_, err = r.db.ExecContext(t.Context(), "DELETE FROM ticketsift.tickets WHERE ticket_id = '001'")
	r.check(err)
	r.says(r.fail("reconcile"), "not in the ledger", "001")
	r.run("reconcile", "--fix")
	r.says(r.run("prune", "--before", "0s"), "of 1 tickets")
	r.says(r.run("erase", "001"), "1 of its messages")
	r.says(r.run("show", "001"), "erased")
	r.says(r.run("extract", "订单202610110088要退货"), `"order_id": "202610110088"`)
}

func TestBadSettingsGetOneLineThatNamesThem(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.NATS(t).URL(), testenv.Database(t), llmtest.Right)
	for _, setting := range []string{
		"NATS_URL=", "NATS_URL=nats://u:hunter2@host:port", "DATABASE_URL=", "DATABASE_URL=mysql://u:hunter2@host/db",
		"LLM_BASE_URL=", "LLM_BASE_URL=localhost:11434", "LLM_MODEL=", "TICKETSIFT_PACK=many", "TICKETSIFT_PACK=0",
		"TICKETSIFT_OUTAGE_PATIENCE=15", "TICKETSIFT_MODE=xml", "TICKETSIFT_METRICS_ADDR=9090", "TICKETSIFT_NATS_CA=missing.pem",
		"TICKETSIFT_PROFILE=missing.yaml", "TICKETSIFT_LOG_LEVEL=loud",
	} {
		name, _, _ := strings.Cut(setting, "=")
		output := r.fail(setting, "worker")
		named := strings.Contains(output, name) || strings.Contains(output, strings.ToLower(strings.TrimPrefix(name, "TICKETSIFT_"))+" ")
		if strings.Count(output, "\n") != 1 || !named || strings.Contains(output, "hunter2") {
			t.Errorf("%s: %s", setting, output)
		}
	}
}

func TestProfileCommandsAndDotEnv(t *testing.T) {
	t.Parallel()
	r := newBareRig(t)
	r.says(r.run("help"), "ticketsift dev", "reconcile")
	r.says(r.run("--version"), "ticketsift ")
	r.write("schema.json", `{"type":"object","required":["id"],"properties":{"id":{"type":"string"},"amount":{"type":"number"}}}`)
	r.write("refunds.yaml", r.run("profile", "init", "refunds", "--from-schema", "schema.json"))
	r.write(".env", "\ufeffTICKETSIFT_PROFILE=refunds.yaml\r\n")
	r.says(r.run("profile", "check"), "warning", "refunds", "is valid")
	r.says(r.run("profile", "ddl"), `"amount" numeric`, "ok_row_must_be_complete")
	r.says(r.run("TICKETSIFT_PROFILE=saas", "profile", "schema"), "invoice_ids")
	r.write("copy.yaml", r.run("profile", "copy", "ecommerce"))
	r.says(r.run("profile", "prompt", "copy.yaml"), "物流查询")
	r.write("tree.json", `{"type":"object","properties":{"child":{"$ref":"#"}}}`)
	r.says(r.fail("profile", "init", "tree", "--from-schema", "tree.json"), "tree.yaml:")
}

func TestOpenAIKeyGoesToOpenAIAlone(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-openai")
	for base, key := range map[string]string{
		"": "sk-openai", "https://api.openai.com/v1": "sk-openai",
		"http://api.openai.com/v1": "", "https://api.openai.com.example/v1": "", "http://127.0.0.1:1/v1": "",
	} {
		cfg, err := (&modelFlags{LLMBaseURL: base, Pack: 1, MaxInFlight: 1}).config()
		if err != nil || cfg.APIKey != key {
			t.Errorf("%q gets the key %q, error %v", base, cfg.APIKey, err)
		}
	}
}

func TestMoments(t *testing.T) {
	day := time.Date(2027, 1, 2, 0, 0, 0, 0, time.Local)
	for text, want := range map[string]time.Time{
		"2027-01-02": day, "2027/1/2": day, "2027-01-02 08:30": day.Add(510 * time.Minute), "2027-01-02T00:00:00+08:00": time.Unix(1798819200, 0),
	} {
		var m moment
		if err := m.UnmarshalText([]byte(text)); err != nil || !m.at.Equal(want) {
			t.Errorf("%s: got %s, %v", text, m.at, err)
		}
	}
	for _, text := range []string{"01/02/2027", "7", "-3h"} {
		if new(moment).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
