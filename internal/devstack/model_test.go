//go:build model

package devstack

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// A wrong template, stop token or tokenizer each spoils the copy.
func TestModelCopiesChineseAndDigits(t *testing.T) {
	model, err := StartModel(t.Context(), ModelOptions{
		Dir: t.TempDir(), HubURL: os.Getenv("HF_ENDPOINT"), HubToken: os.Getenv("HF_TOKEN"), Progress: os.Stderr,
	})
	check(t, err)
	defer func() { check(t, model.Stop()) }()

	const text = "订单号202610110087还没发货"
	body, err := json.Marshal(map[string]any{
		"model": model.Name, "temperature": 0, "max_tokens": 60,
		"messages": []map[string]string{
			{"role": "system", "content": "Repeat the user's message exactly. Keep every digit and character as it is."},
			{"role": "user", "content": text},
		},
	})
	check(t, err)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, model.BaseURL+"/chat/completions", bytes.NewReader(body))
	check(t, err)
	req.Header.Set("Authorization", "Bearer "+model.APIKey)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	check(t, err)
	choice := gjson.GetBytes(reply, "choices.0")
	if choice.Get("finish_reason").Str != "stop" || !strings.Contains(choice.Get("message.content").Str, text) {
		t.Fatalf("%s answered %s", model.Name, reply)
	}
}
