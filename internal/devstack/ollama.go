package devstack

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"

	"ticketsift/internal/devstack/proc"
)

// chatML is the prompt format of Qwen and SmolLM. Ollama cannot run a model's
// own Jinja template, and with none it would join the messages unmarked.
const chatML = "{{- range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"

// ollama is a server with a port and a store of its own, apart from any that the user runs.
type ollama struct {
	program, home, addr string
	process             *proc.Process
}

func startOllama(ctx context.Context, program, home string) (*ollama, error) {
	port, err := proc.FreePort()
	if err != nil {
		return nil, err
	}
	o := &ollama{program: program, home: home, addr: proc.Addr(port)}
	if err := os.RemoveAll(o.store()); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(o.store("blobs"), 0o700); err != nil {
		return nil, err
	}
	if o.process, err = proc.Start(o.command("serve"), syscall.SIGTERM); err != nil {
		return nil, err
	}
	return o, o.process.Await(ctx, func(ctx context.Context) error { return o.call(ctx, "version", nil) })
}

func (o *ollama) store(elem ...string) string {
	return filepath.Join(o.home, "ollama", filepath.Join(elem...))
}

func (o *ollama) command(args ...string) *exec.Cmd {
	cmd := exec.Command(o.program, args...)
	cmd.Env = append(cmd.Environ(), "HOME="+o.home, "OLLAMA_HOST="+o.addr, "OLLAMA_MODELS="+o.store(),
		"OLLAMA_NUM_PARALLEL=1", "OLLAMA_KEEP_ALIVE=-1", "OLLAMA_NO_CLOUD=1", "OLLAMA_DEBUG_LOG_REQUESTS=0")
	return cmd
}

func (o *ollama) call(ctx context.Context, endpoint string, request map[string]any) error {
	return call(ctx, "http://"+o.addr+"/api/"+endpoint, request)
}

func (m *Model) serveOllama(ctx context.Context, home, weights string, progress io.Writer) error {
	program, err := ollamaProgram(ctx, progress)
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "Loading %s in Ollama\n", m.Name)
	o, err := startOllama(ctx, program, home)
	if err != nil {
		return err
	}
	m.process, m.BaseURL = o.process, "http://"+o.addr+"/v1"
	if err := o.load(ctx, m.Name, weights); err != nil {
		return errors.Join(err, m.Stop())
	}
	return nil
}

// load links a GGUF file into the store, which saves a copy, and reads it into memory.
func (o *ollama) load(ctx context.Context, name, weights string) error {
	digest, err := sha256File(weights)
	if err != nil {
		return err
	}
	if err := os.Symlink(weights, o.store("blobs", "sha256-"+digest)); err != nil {
		return err
	}
	// Ollama's default penalty on repeats works against copying an order id.
	parameters := map[string]any{"num_ctx": contextTokens, "num_thread": threads(), "repeat_penalty": 1}
	request := map[string]any{
		"model": name, "files": map[string]string{"model.gguf": "sha256:" + digest},
		"parameters": parameters, "stream": false,
	}
	usesChatML, err := speaksChatML(weights)
	if err != nil {
		return err
	}
	if usesChatML {
		request["template"], parameters["stop"] = chatML, []string{"<|im_start|>", "<|im_end|>"}
	}
	if err := o.call(ctx, "create", request); err != nil {
		return err
	}
	return o.call(ctx, "generate", map[string]any{"model": name})
}

// convert turns the safetensors model in dir into a quantised GGUF file in
// dir, and returns its path.
func convert(ctx context.Context, program, dir string) (weights string, err error) {
	o, err := startOllama(ctx, program, filepath.Join(dir, "convert"))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, o.process.Stop()) }()
	modelfile := filepath.Join(dir, "Modelfile")
	if err := os.WriteFile(modelfile, []byte("FROM .\n"), 0o644); err != nil {
		return "", err
	}
	if err := proc.Run(ctx, o.command("create", "converted", "--file", modelfile, "--quantize", "q8_0")); err != nil {
		return "", err
	}
	shown, err := o.command("show", "converted", "--modelfile").Output()
	if err != nil {
		return "", fmt.Errorf("ollama show: %w", err)
	}
	from := modelfileSource.FindSubmatch(shown)
	if from == nil {
		return "", errors.New("Ollama does not say where it put the converted model")
	}
	return string(from[1]), nil
}

var modelfileSource = regexp.MustCompile(`(?m)^FROM (/.+)$`)

func sha256File(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return hex.EncodeToString(hash.Sum(nil)), err
}
