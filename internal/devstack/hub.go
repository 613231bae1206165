package devstack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/schollz/progressbar/v3"
)

// errRefused means that the hub will not give us a model, so another is worth a try.
var errRefused = errors.New("the hub refused")

// stallLimit is how long a download may deliver nothing before it is resumed.
const stallLimit = 2 * time.Minute

// hub is a Hugging Face server.
type hub struct {
	url, token string
	progress   io.Writer
}

// repository is a model's listing at one commit.
type repository struct {
	name   string
	Commit string `json:"sha"`
	Files  []struct {
		Name string `json:"rfilename"`
	} `json:"siblings"`
}

func (h hub) list(ctx context.Context, name string) (repository, error) {
	repo := repository{name: name}
	err := retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
		defer cancel()
		resp, err := h.get(ctx, "/api/models/"+name, 0)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return json.NewDecoder(io.LimitReader(resp.Body, 16<<20)).Decode(&repo)
	})
	if err == nil && !filepath.IsLocal(repo.Commit) {
		err = errors.New("the hub's listing names no commit")
	}
	return repo, err
}

// matching returns the top-level files whose lower-cased name fits a pattern.
func (r repository) matching(patterns ...string) (names []string) {
	for _, pattern := range patterns {
		for _, file := range r.Files {
			if ok, _ := filepath.Match(pattern, strings.ToLower(file.Name)); ok {
				names = append(names, file.Name)
			}
		}
	}
	return names
}

// download puts a file into dir, going on from wherever an earlier try
// stopped. dir must be used for this commit alone.
func (h hub) download(ctx context.Context, repo repository, file, dir string) error {
	path := filepath.Join(dir, file)
	if exists(path) {
		return nil
	}
	part, err := os.OpenFile(path+".part", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer part.Close()
	source := "/" + repo.name + "/resolve/" + repo.Commit + "/" + url.PathEscape(file)
	if err := retry(ctx, func() error { return h.resume(ctx, source, part, file) }); err != nil {
		return fmt.Errorf("download %s: %w", file, err)
	}
	if err := part.Sync(); err != nil {
		return err
	}
	return os.Rename(part.Name(), path)
}

func (h hub) resume(ctx context.Context, source string, part *os.File, label string) error {
	size, err := part.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	// Asking for the last byte again keeps the range valid when nothing is missing.
	have := max(0, size-1)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallLimit, func() { cancel(errors.New("the download stalled")) })
	defer stall.Stop()
	resp, err := h.get(ctx, source, have)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusPartialContent {
		have = 0
	}
	if err := part.Truncate(have); err != nil {
		return err
	}
	to := io.MultiWriter(part, keepAlive{stall})
	if resp.ContentLength > 1<<20 {
		bar := progressbar.NewOptions64(have+resp.ContentLength,
			progressbar.OptionSetWriter(h.progress), progressbar.OptionSetDescription(label),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(time.Second))
		_ = bar.Set64(have)
		defer fmt.Fprintln(h.progress)
		to = io.MultiWriter(to, bar)
	}
	_, err = io.Copy(to, resp.Body)
	return err
}

// get asks for path from the given byte on. net/http drops the token when a
// redirect leaves the hub's domain.
func (h hub) get(ctx context.Context, path string, from int64) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, h.url+path, nil)
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	if h.token != "" {
		req.Header.Set("Authorization", "Bearer "+h.token)
	}
	if from > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%w (HF_ENDPOINT can name a mirror of the hub)", err)
	}
	switch resp.StatusCode {
	case http.StatusOK, http.StatusPartialContent:
		return resp, nil
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		err = backoff.Permanent(fmt.Errorf("%w (%s)", errRefused, resp.Status))
	default:
		err = fmt.Errorf("the hub answered %s", resp.Status)
	}
	_ = resp.Body.Close()
	return nil, err
}

func retry(ctx context.Context, try func() error) error {
	return backoff.Retry(try, backoff.WithContext(backoff.WithMaxRetries(backoff.NewExponentialBackOff(), 4), ctx))
}

// keepAlive puts a timer off for as long as bytes arrive.
type keepAlive struct{ stall *time.Timer }

func (k keepAlive) Write(b []byte) (int, error) {
	k.stall.Reset(stallLimit)
	return len(b), nil
}
