package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"ticketsift/internal/devstack"
)

// devEnvFile, in dev's folder, holds the addresses of its servers while it runs.
const devEnvFile = "env"

// loadEnvironment fills in unset variables from .env, and then from a `ticketsift dev` that is running.
func loadEnvironment(args []string) error {
	for _, pair := range os.Environ() { // an empty variable is an unset one, as Compose and Helm leave them
		if name, value, _ := strings.Cut(pair, "="); value == "" && strings.HasPrefix(name, "TICKETSIFT_") {
			_ = os.Unsetenv(name)
		}
	}
	text, err := os.ReadFile(".env")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	settings, err := godotenv.UnmarshalBytes(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil { // its error would quote a secret
		return errors.New(".env can't be read. Save it as UTF-8, with NAME=value on each line and every quote closed")
	}
	setMissing(settings)
	borrowFromDev(args)
	return nil
}

func setMissing(settings map[string]string) {
	for name, value := range settings {
		if value != "" && os.Getenv(name) == "" {
			_ = os.Setenv(name, value)
		}
	}
}

// borrowFromDev takes dev's servers only if no server is named at all, and its
// model only if no provider is, so that nothing real is ever mixed with them.
func borrowFromDev(args []string) {
	given := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			flag := "--" + strings.ToLower(strings.ReplaceAll(name, "_", "-"))
			return os.Getenv(name) != "" || slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag) })
		})
	}
	dir, err := devDir(os.Getenv("TICKETSIFT_DEV_DIR"))
	if err != nil || slices.Contains(args, "dev") || slices.Contains(args, "--help") || given("NATS_URL", "DATABASE_URL") {
		return
	}
	settings, err := godotenv.Read(filepath.Join(dir, devEnvFile))
	if err != nil {
		return
	}
	if unlock, err := devstack.Lock(dir); err == nil { // the file is left over from a dev that was killed
		unlock()
		return
	}
	if given("LLM_BASE_URL", "LLM_API_KEY", "LLM_MODEL", "OPENAI_API_KEY") {
		for _, name := range []string{"LLM_BASE_URL", "LLM_API_KEY", "LLM_MODEL", "TICKETSIFT_MAX_IN_FLIGHT", "TICKETSIFT_CALL_TIMEOUT"} {
			delete(settings, name)
		}
	}
	setMissing(settings)
	fmt.Fprintln(os.Stderr, "Using the servers of the running `ticketsift dev`.")
}

func devDir(chosen string) (string, error) {
	if chosen != "" {
		return filepath.Abs(chosen)
	}
	return devstack.DefaultDir()
}
