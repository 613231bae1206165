//go:build model

package llm

import (
	"os"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"ticketsift/internal/devstack"
	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

// These tickets are easy, so that any default model gets them right unless the engine is at fault.
func TestModelExtracts(t *testing.T) {
	model, err := devstack.StartModel(t.Context(), devstack.ModelOptions{
		Dir: t.TempDir(), HubURL: os.Getenv("HF_ENDPOINT"), HubToken: os.Getenv("HF_TOKEN"), Progress: os.Stderr,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := model.Stop(); err != nil {
			t.Error(err)
		}
	}()
	open := func(t *testing.T, name string, cfg Config) *Extractor {
		p, err := profile.Load(name)
		if err != nil {
			t.Fatal(err)
		}
		cfg.Endpoint = Endpoint{BaseURL: model.BaseURL, APIKey: model.APIKey, Model: model.Name}
		cfg.MaxInFlight, cfg.Timeout = model.Parallel, 10*time.Minute
		x, err := New(cfg, p)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(x.Close)
		return x
	}
	want := func(t *testing.T, o ticket.Outcome, field, value string) {
		t.Helper()
		if got := gjson.GetBytes(o.Data, field).String(); got != value || o.Code == ticket.CodeTruncated {
			t.Errorf("%s is %q with code %s, want %q: %+v", field, got, o.Code, value, o.Attempts)
		}
	}
	const banking = "../docs/examples/banking.yaml"

	t.Run("tokens are surer of a clear ticket than of an unrelated one", func(t *testing.T) {
		x := open(t, banking, Config{})
		plain, unrelated := extract(t, x, "Please close my account."), extract(t, x, "Do you have a branch near the station?")
		want(t, plain, "category", "terminate_account")
		sure, unsure := plain.Attempts[0].TokenConfidence, unrelated.Attempts[0].TokenConfidence
		if sure == nil || unsure == nil {
			t.Fatal("there is no token confidence")
		}
		if plain.Status() != ticket.OK || *unsure >= *sure {
			t.Errorf("%s at %v, against %v for the unrelated ticket", plain.Code, *sure, *unsure)
		}
	})
	for _, mode := range []Mode{ModeObject, ModePrompt} {
		t.Run(string(mode), func(t *testing.T) {
			want(t, extract(t, open(t, banking, Config{Mode: mode}), "My card was stolen."), "category", "lost_or_stolen_card")
		})
	}
	t.Run("an order number in Chinese", func(t *testing.T) {
		want(t, extract(t, open(t, "ecommerce", Config{}), lateOrder), "order_id", "202610110087")
	})
	t.Run("no email is invented", func(t *testing.T) {
		o := extract(t, open(t, "saas", Config{}), "Invoice INV-2026-004417 was charged twice. Please refund one payment.")
		want(t, o, "customer_email", "")
		if got := gjson.GetBytes(o.Data, "invoice_ids").Raw; got != `["INV-2026-004417"]` {
			t.Errorf("invoice_ids is %s", got)
		}
	})
}
