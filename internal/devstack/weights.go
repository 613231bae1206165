package devstack

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

func weightsPath(name string) (string, error) { return cacheDir("models", name+".gguf") }

func cached(name string) bool {
	weights, err := weightsPath(name)
	return err == nil && exists(weights)
}

// fetchWeights returns the path of the model as one GGUF file in the cache.
func fetchWeights(ctx context.Context, source hub, name string) (string, error) {
	weights, err := weightsPath(name)
	if err != nil {
		return "", err
	}
	err = makeOnce(ctx, weights, func() error {
		repo, err := source.list(ctx, name)
		if err != nil {
			return err
		}
		downloads := weights + ".download"
		made, err := buildWeights(ctx, source, repo, filepath.Join(downloads, repo.Commit))
		if err != nil {
			return err
		}
		if err := os.Rename(made, weights); err != nil {
			return err
		}
		return os.RemoveAll(downloads)
	})
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return weights, nil
}

// buildWeights downloads repo into dir, converts it unless it is GGUF already,
// and returns the path of the result.
func buildWeights(ctx context.Context, source hub, repo repository, dir string) (string, error) {
	download := func(files []string) error {
		fmt.Fprintf(source.progress, "Downloading %s (first run only)\n", repo.name)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		for _, file := range files {
			if err := source.download(ctx, repo, file, dir); err != nil {
				return err
			}
		}
		return nil
	}
	if ready := repo.matching("*q4_k_m.gguf", "*q8_0.gguf"); len(ready) > 0 {
		return filepath.Join(dir, ready[0]), download(ready[:1])
	}
	tensors := repo.matching("model*.safetensors")
	if len(tensors) == 0 {
		return "", errors.New("it has neither safetensors nor a single Q4_K_M or Q8_0 GGUF file")
	}
	// Before the download, so that nobody waits for gigabytes only to hear that Ollama is missing.
	program, err := ollamaProgram(ctx, source.progress)
	if err != nil {
		return "", err
	}
	if err := download(append(repo.matching("*config.json", "*token*.json", "tokenizer.model"), tensors...)); err != nil {
		return "", err
	}
	fmt.Fprintln(source.progress, "Converting it to 8 bits (first run only; this takes a minute or two)")
	made, err := convert(ctx, program, dir)
	if err == nil && strings.Contains(repo.name, "SmolLM2") {
		err = nameSmolLMTokenizer(made)
	}
	return made, err
}

// ggufHead returns the start of a GGUF file, which holds its metadata.
func ggufHead(f io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(f, 16<<20)) }

func ggufString(s string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(s))), s...)
}

// ggufEntry encodes a metadata entry whose value is a string.
func ggufEntry(key, value string) []byte {
	const stringType = 8
	return append(binary.LittleEndian.AppendUint32(ggufString(key), stringType), ggufString(value)...)
}

// speaksChatML tells whether the model's vocabulary has ChatML's markers.
func speaksChatML(weights string) (bool, error) {
	f, err := os.Open(weights)
	if err != nil {
		return false, err
	}
	defer f.Close()
	head, err := ggufHead(f)
	return bytes.Contains(head, ggufString("<|im_start|>")), err
}

// nameSmolLMTokenizer mends Ollama's conversion, which does not recognise
// SmolLM's pre-tokenizer; the default one splits JSON and punctuation in ways
// that the model never saw. The right name is a byte shorter, so the key of
// the scores, which this tokenizer does not use, grows by one and no tensor moves.
func nameSmolLMTokenizer(weights string) error {
	f, err := os.OpenFile(weights, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	head, err := ggufHead(f)
	if err != nil {
		return err
	}
	mended := bytes.Replace(head, ggufEntry("tokenizer.ggml.pre", "default"), ggufEntry("tokenizer.ggml.pre", "smollm"), 1)
	if len(mended) == len(head) {
		return nil // this Ollama knows the tokenizer
	}
	mended = bytes.Replace(mended, ggufString("tokenizer.ggml.scores"), ggufString("tokenizer.ggml.scores_"), 1)
	if len(mended) != len(head) {
		return errors.New("the converted model has an unknown layout, so its tokenizer cannot be set")
	}
	if _, err := f.WriteAt(mended, 0); err != nil {
		return err
	}
	return f.Sync()
}
