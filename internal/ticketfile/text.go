package ticketfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/wlynxg/chardet"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// sampleBytes is how much of a file decides its format, encoding and header.
const sampleBytes = 256 << 10

const bom = "\ufeff"

// sure is the least confidence at which a file is taken for GBK. Under it, rows that are not
// UTF-8 are reported.
const sure = 0.7

// window looks ahead in a stream and counts the lines that it has left behind. A parser that fails
// on what it sees has consumed nothing, so reading can resume at the next line.
type window struct {
	in   *bufio.Reader
	line int
	// ended is set once all that remains of the stream is in the buffer.
	ended bool
	// err is why the stream ended early.
	err error
}

func newWindow(in io.Reader, size int) *window {
	return &window{in: bufio.NewReaderSize(in, size), line: 1}
}

// peek returns at least n bytes, unless the stream or the window ends first, and whether a larger
// n could give more.
func (w *window) peek(n int) (ahead []byte, more bool) {
	if !w.ended {
		if _, err := w.in.Peek(min(n, w.in.Size())); err != nil {
			w.ended = true
			if !errors.Is(err, io.EOF) {
				w.err = err
			}
		}
	}
	ahead, _ = w.in.Peek(w.in.Buffered())
	return ahead, !w.ended && len(ahead) < w.in.Size()
}

// skip passes n bytes that peek has shown.
func (w *window) skip(n int) {
	passed, _ := w.in.Peek(n)
	w.line += bytes.Count(passed, []byte{'\n'})
	_, _ = w.in.Discard(n)
}

// skipLine passes the rest of the line, however long, and returns that line's number.
func (w *window) skipLine() int {
	for line := w.line; ; {
		ahead, _ := w.peek(1)
		if i := bytes.IndexByte(ahead, '\n'); i >= 0 || len(ahead) == 0 {
			w.skip(i + 1)
			return line
		}
		w.skip(len(ahead))
	}
}

// end is the error for a reader that has run out of bytes.
func (w *window) end() error { return cmp.Or(w.err, io.EOF) }

// text is a file's content as UTF-8.
type text struct {
	*window
	encoding string
}

// openText decodes in, which starts with head. A byte order mark outranks the name.
func openText(in io.Reader, head []byte, name string) (*text, error) {
	if name == "" {
		name = "utf-8"
		if !utf8.Valid(head) {
			if guess := chardet.Detect(head); guess.Charset == "GB2312" && guess.Confidence >= sure {
				name = "gb18030"
			}
		}
	}
	for mark, marked := range map[string]string{bom: "utf-8", "\xff\xfe": "utf-16le", "\xfe\xff": "utf-16be"} {
		if bytes.HasPrefix(head, []byte(mark)) {
			name = marked
		}
	}
	enc, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("--encoding %q is unknown: try utf-8, gb18030, big5, shift_jis, utf-16le or windows-1252", name)
	}
	name, _ = htmlindex.Name(enc)
	// UTF-8 passes untouched, so that its bad bytes can be told from a real U+FFFD.
	if enc != unicode.UTF8 {
		in = transform.NewReader(in, enc.NewDecoder())
	}
	t := &text{newWindow(in, MaxRowBytes), name}
	for ahead, _ := t.peek(len(bom)); bytes.HasPrefix(ahead, []byte(bom)); ahead, _ = t.peek(len(bom)) {
		t.skip(len(bom))
	}
	return t, nil
}

// garbled says why a row's bytes cannot be trusted, or returns "".
func (t *text) garbled(row []byte) string {
	if utf8.Valid(row) && (strings.HasPrefix(t.encoding, "utf-") || !bytes.ContainsRune(row, utf8.RuneError)) {
		return ""
	}
	return fmt.Sprintf("this is not valid %s: pass --encoding with the file's encoding, "+
		"such as gb18030 (Chinese Excel) or windows-1252 (Western Excel)", strings.ToUpper(t.encoding))
}

var errTooLarge = fmt.Errorf("the row is larger than the limit of %d MiB", MaxRowBytes>>20)
