package devstack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"ticketsift/internal/devstack/proc"
)

// ollamaLink leads to the Ollama that we installed, once that is whole.
func ollamaLink() (string, error) { return cacheDir("ollama", "installed") }

func haveOllama() bool {
	_, missing := exec.LookPath("ollama")
	link, err := ollamaLink()
	return missing == nil || err == nil && exists(link)
}

// ollamaProgram finds Ollama or installs it. A conda tool is preferred to
// Homebrew, because it changes nothing outside our cache.
func ollamaProgram(ctx context.Context, progress io.Writer) (string, error) {
	if program, err := exec.LookPath("ollama"); err == nil {
		return program, nil
	}
	link, err := ollamaLink()
	if err != nil {
		return "", err
	}
	err = makeOnce(ctx, link, func() error {
		program, err := installOllama(ctx, filepath.Join(filepath.Dir(link), "env"), progress)
		if err != nil {
			return err
		}
		if err := os.RemoveAll(link); err != nil {
			return err
		}
		return os.Symlink(program, link)
	})
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(link)
}

func installOllama(ctx context.Context, prefix string, progress io.Writer) (string, error) {
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		cmd := exec.Command(tool, "create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", "ollama=0.24.*=cpu*")
		if cmd.Err != nil {
			continue
		}
		fmt.Fprintf(progress, "Installing Ollama with %s in %s\n", tool, prefix)
		if err := os.RemoveAll(prefix); err != nil {
			return "", err
		}
		return filepath.Join(prefix, "bin", "ollama"), proc.Run(ctx, cmd)
	}
	if cmd := exec.Command("brew", "install", "ollama"); cmd.Err == nil {
		fmt.Fprintln(progress, "Installing Ollama with Homebrew")
		if err := proc.Run(ctx, cmd); err != nil {
			return "", err
		}
		return exec.LookPath("ollama")
	}
	return "", errors.New("a local model needs Ollama. Set LLM_BASE_URL to use a provider, or install it with:\n  curl -fsSL https://ollama.com/install.sh | sh")
}
