package devstack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"ticketsift/internal/devstack/proc"
)

// ModelOptions says which model to serve and where from.
type ModelOptions struct {
	// Dir holds the server's own files. Weights go to the user's cache.
	Dir string
	// Name is a Hugging Face repository with safetensors or GGUF weights.
	// If it is empty, the first default that the hub gives is served.
	Name string
	// HubURL is the value of HF_ENDPOINT; empty means huggingface.co.
	HubURL string
	// HubToken is the value of HF_TOKEN, which gated models need.
	HubToken string
	// Progress is told of slow steps. It may be nil.
	Progress io.Writer
}

// Model is a private server that speaks the OpenAI API, with its model loaded.
type Model struct {
	BaseURL string
	APIKey  string
	Name    string
	// Note says what a weak model is good for. It is empty for any other.
	Note string
	// Parallel is how many calls the server works on at once; more only queue.
	Parallel int

	process *proc.Process
}

// Stop ends the server.
func (m *Model) Stop() error { return m.process.Stop() }

// defaultModels are in order of merit on Chinese tickets.
var defaultModels = []string{
	"Qwen/Qwen2.5-1.5B-Instruct",
	"Qwen/Qwen2.5-0.5B-Instruct",
	"HuggingFaceTB/SmolLM2-1.7B-Instruct",
}

// contextTokens holds a 6,000-character Chinese ticket with the prompt, a
// re-ask and its answer. Both servers lower it to a model's own limit.
const contextTokens = 16384

var repositoryName = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)

// StartModel serves a real model with Ollama, or with llama-server if only that
// is there. It installs Ollama if neither is, or if weights need converting.
func StartModel(ctx context.Context, o ModelOptions) (*Model, error) {
	names := defaultModels
	if o.Name != "" {
		if !repositoryName.MatchString(o.Name) {
			return nil, fmt.Errorf("%q is not a Hugging Face model name, such as %s", o.Name, names[0])
		}
		names = []string{o.Name}
	}
	if o.Progress == nil {
		o.Progress = io.Discard
	}
	source := hub{strings.TrimRight(cmp.Or(o.HubURL, "https://huggingface.co"), "/"), o.HubToken, o.Progress}
	name, weights, err := firstWeights(ctx, source, names)
	if err != nil {
		return nil, err
	}
	home, err := filepath.Abs(filepath.Join(o.Dir, "model"))
	if err != nil {
		return nil, err
	}
	key, err := secret(filepath.Join(home, "key"))
	if err != nil {
		return nil, err
	}

	m := &Model{Name: name, APIKey: key, Note: note(name), Parallel: 1}
	if program, missing := exec.LookPath("llama-server"); missing == nil && !haveOllama() {
		fmt.Fprintf(o.Progress, "Loading %s in llama-server\n", name)
		err = m.serveLlama(ctx, program, home, weights)
	} else {
		err = m.serveOllama(ctx, home, weights, o.Progress)
	}
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", name, err)
	}
	return m, nil
}

// firstWeights returns the first model that is cached or that the hub gives.
// With the hub out of reach, any cached one will do.
func firstWeights(ctx context.Context, source hub, names []string) (name, weights string, err error) {
	for _, name = range names {
		weights, err = fetchWeights(ctx, source, name)
		if !errors.Is(err, errRefused) {
			break
		}
		fmt.Fprintln(source.progress, err)
	}
	if errors.Is(err, errRefused) {
		return "", "", fmt.Errorf("%w: check the name, and set HF_TOKEN if the model is gated", err)
	}
	if i := slices.IndexFunc(names, cached); err != nil && ctx.Err() == nil && i >= 0 {
		fmt.Fprintln(source.progress, err)
		return firstWeights(ctx, source, names[i:])
	}
	return name, weights, err
}

func note(name string) string {
	switch {
	case strings.Contains(name, "SmolLM"):
		return "This small model was trained on English and often mislabels tickets, Chinese ones most of all: it shows how tickets flow, not how accurate a production model is."
	case strings.Contains(name, "Qwen2.5-0.5B"):
		return "This very small model is for seeing how tickets flow, not for judging how accurate a production model is."
	}
	return ""
}

// threads leaves half the processors to everything else. Inference threads
// spin while they wait for each other, so one that loses its core stalls all.
func threads() int { return max(1, runtime.GOMAXPROCS(0)/2) }

// call sends a model server a GET, or a POST of request as JSON, and expects 200.
func call(ctx context.Context, url string, request map[string]any) error {
	method, body := http.MethodGet, new(bytes.Buffer)
	if request != nil {
		method = http.MethodPost
		if err := json.NewEncoder(body).Encode(request); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, bytes.TrimSpace(reply))
	}
	return err
}
