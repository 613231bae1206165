package devstack

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

var testWeights = bytes.Repeat([]byte("0123456789"), 200_000)

// testHub has the models a/gguf and a/tensors, refuses all others, and leaves
// the weights to serve. The test gets an empty cache and no programs.
func testHub(t *testing.T, serve http.HandlerFunc) hub {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("PATH", "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case r.Header.Get("Authorization") != "Bearer token":
			w.WriteHeader(http.StatusUnauthorized)
		case path == "/api/models/a/gguf":
			fmt.Fprint(w, `{"sha": "c0", "siblings": [{"rfilename": "../m-Q4_K_M.gguf"}, {"rfilename": "m-Q8_0.gguf"}]}`)
		case path == "/api/models/a/tensors":
			fmt.Fprint(w, `{"sha": "c0", "siblings": [{"rfilename": "model.safetensors"}]}`)
		case path == "/a/gguf/resolve/c0/m-Q8_0.gguf":
			serve(w, r)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	return hub{server.URL, "token", io.Discard}
}

func serveWhole(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(testWeights))
}

func wantWeights(t *testing.T, source hub, names ...string) {
	t.Helper()
	name, path, err := firstWeights(t.Context(), source, names)
	check(t, err)
	got, err := os.ReadFile(path)
	check(t, err)
	if name != "a/gguf" || !bytes.Equal(got, testWeights) {
		t.Fatalf("got %s with %d bytes", name, len(got))
	}
}

func TestARefusedModelGivesWayToTheNextAndIsFetchedOnce(t *testing.T) {
	var downloads atomic.Int32
	source := testHub(t, func(w http.ResponseWriter, r *http.Request) {
		downloads.Add(1)
		serveWhole(w, r)
	})
	wantWeights(t, source, "a/refused", "a/gguf")
	wantWeights(t, source, "a/refused", "a/gguf")
	if downloads.Load() != 1 {
		t.Errorf("%d downloads", downloads.Load())
	}
	source.url = "::unusable"
	wantWeights(t, source, "a/refused", "a/gguf")
}

func TestABrokenDownloadGoesOn(t *testing.T) {
	for _, honoursRange := range []bool{true, false} {
		ranges := make(chan string, 10)
		source := testHub(t, func(w http.ResponseWriter, r *http.Request) {
			ranges <- r.Header.Get("Range")
			if len(ranges) == 1 {
				w.Header().Set("Content-Length", fmt.Sprint(len(testWeights)))
				_, _ = w.Write(testWeights[:500_001])
				return
			}
			if !honoursRange {
				r.Header.Del("Range")
			}
			serveWhole(w, r)
		})
		wantWeights(t, source, "a/gguf")
		if first, second := <-ranges, <-ranges; first != "" || second != "bytes=500000-" {
			t.Errorf("asked for %q, then %q", first, second)
		}
	}
}

func TestAnInterruptedDownloadIsNotTakenForWhole(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	source := testHub(t, func(w http.ResponseWriter, r *http.Request) {
		if ctx.Err() != nil {
			serveWhole(w, r)
			return
		}
		_, _ = w.Write(testWeights[:1_500_000])
		interrupt()
		<-r.Context().Done()
	})
	_, _, err := firstWeights(ctx, source, []string{"a/gguf"})
	wantError(t, err, "canceled")
	wantWeights(t, source, "a/gguf")
}

func TestStartModelSaysWhatToDo(t *testing.T) {
	source := testHub(t, serveWhole)
	for name, advice := range map[string]string{
		"../escape": "not a Hugging Face model name",
		"a/refused": "set HF_TOKEN",
		"a/tensors": "install.sh",
	} {
		_, err := StartModel(t.Context(), ModelOptions{Dir: t.TempDir(), Name: name, HubURL: source.url + "/", HubToken: source.token})
		wantError(t, err, advice)
	}
}

func TestNamingTheTokenizerMovesNoTensor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.gguf")
	before := slices.Concat(ggufEntry("tokenizer.ggml.pre", "default"), ggufString("tokenizer.ggml.scores"), []byte("tensors"))
	check(t, os.WriteFile(path, before, 0o600))
	for range 2 {
		check(t, nameSmolLMTokenizer(path))
		after, err := os.ReadFile(path)
		check(t, err)
		if len(after) != len(before) || !bytes.HasPrefix(after, ggufEntry("tokenizer.ggml.pre", "smollm")) || !strings.HasSuffix(string(after), "tensors") {
			t.Fatalf("got %q", after)
		}
	}
}
