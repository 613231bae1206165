// Package devstack starts the real servers behind `ticketsift dev`: Postgres,
// NATS and a local model. All listen on loopback only, and none outlives the
// process that started it.
package devstack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// DefaultDir is where `dev` keeps its data between runs.
func DefaultDir() (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no place for the data: %w", err)
	}
	return filepath.Join(home, ".local", "share", "ticketsift"), nil
}

// Lock creates dir and claims it until unlock is called or the process ends.
func Lock(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	unlock, err = tryLock(filepath.Join(dir, "lock"))
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("another `ticketsift dev` is using %s: stop it, or choose another directory", dir)
	}
	return unlock, err
}

func tryLock(path string) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), f.Close())
	}
	return func() { _ = f.Close() }, nil
}

// secret returns the credential kept at path, making it and its private
// directory on first use.
func secret(path string) (string, error) {
	kept, err := os.ReadFile(path)
	if len(kept) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return string(kept), err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	made := rand.Text()
	return made, os.WriteFile(path, []byte(made), 0o600)
}

// cacheDir holds what can be fetched again, and is shared by all data directories.
func cacheDir(elem ...string) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no place for downloads: %w", err)
	}
	return filepath.Join(base, "ticketsift", filepath.Join(elem...)), nil
}

// makeOnce calls build unless result exists. Processes that want the same
// result take turns, so build must create it last and all at once.
func makeOnce(ctx context.Context, result string, build func() error) error {
	if exists(result) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(result), 0o755); err != nil {
		return err
	}
	for {
		unlock, err := tryLock(result + ".lock")
		if err == nil {
			defer unlock()
			break
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
	if exists(result) {
		return nil
	}
	return build()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
