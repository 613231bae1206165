package ticketfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth is how deep the reader goes into a value that is too large to hold.
const maxDepth = 32

// jsonStart tells JSON from a table, whose title may start with a bracket too. A first line that
// is broken or a comment is still JSON if an object starts the next.
var jsonStart = regexp.MustCompile(`\A\s*(\{|\[\s*([{\["]|\]\s*\z|\z)|([^\n]*\n\s*){1,3}\{\s*"[^"\n]*"\s*:)`)

var errStopped = errors.New("the reader was closed")

// jsonFile reads JSON values in a row, of which JSON Lines is one form, and the lists in them.
type jsonFile struct {
	*text
	records
	decoder jsontext.Decoder
	yield   func(Row, error) bool
	pull    func() (Row, error, bool)
	stop    func()
}

func openJSON(t *text, opt *Options) source {
	j := &jsonFile{text: t, records: records{opt: opt}}
	j.pull, j.stop = iter.Pull2(j.walk)
	return j
}

func (j *jsonFile) next() (Row, error) {
	row, err, ok := j.pull()
	if !ok {
		return Row{}, j.end()
	}
	return row, err
}

func (j *jsonFile) walk(yield func(Row, error) bool) {
	j.yield = yield
	for j.kind() != 0 {
		if err := j.top(); err != nil {
			if j.err == nil && !errors.Is(err, errStopped) {
				yield(Row{}, fmt.Errorf("line %d: %w; the rest of the file was not read", j.line, err))
			}
			return
		}
	}
}

// top reads one outermost value.
func (j *jsonFile) top() error {
	switch j.kind() {
	case ',':
		j.skip(1)
		return nil
	case '[':
		if ahead, _ := j.peek(sampleBytes); listStart.Match(ahead) {
			return j.list(nil)
		}
	}
	raw, err := j.value()
	if err == nil && raw[0] != '{' {
		return j.resume(errors.New("this is not a JSON object"))
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		return j.resume(err)
	}
	var row Row
	bad := err
	if err == nil {
		if row, bad = j.record(raw); bad == nil {
			j.skip(len(raw))
			return j.emit(row, nil)
		}
	}
	if path, ok := j.listPath(raw); ok {
		return j.list(path)
	}
	if err != nil {
		return j.resume(err)
	}
	j.skip(len(raw))
	return j.emit(Row{}, bad)
}

var listStart = regexp.MustCompile(`\A\[\s*[{\]]`)

func (j *jsonFile) record(raw []byte) (Row, error) {
	if reason := j.garbled(raw); reason != "" {
		return Row{}, &RowError{j.line, reason}
	}
	return j.row(j.line, bytes.Clone(raw))
}

func (j *jsonFile) emit(row Row, err error) error {
	if !j.yield(row, err) {
		return errStopped
	}
	return nil
}

// resume reports a broken outermost value and passes its line, with the indented lines and
// closing brackets that follow: an object among those is a part, and no ticket.
func (j *jsonFile) resume(cause error) error {
	if j.err != nil {
		return j.err
	}
	for first := j.line; ; {
		last := j.skipLine()
		if ahead, _ := j.peek(1); len(ahead) == 0 || !strings.ContainsRune(" \t}]", rune(ahead[0])) {
			return j.emit(Row{}, badLines(first, last, cause.Error()))
		}
	}
}

// list reads the records of the array that path leads to, and passes all around it.
func (j *jsonFile) list(path []string) error {
	return j.each(func(key string) error {
		if len(path) > 0 {
			if key == path[0] && (j.kind() == '[' || j.kind() == '{') {
				return j.list(path[1:])
			}
			return j.pass(0)
		}
		raw, err := j.value()
		if errors.Is(err, errTooLarge) {
			if err = j.emit(Row{}, &RowError{j.line, err.Error()}); err != nil {
				return err
			}
			return j.pass(0)
		}
		if err != nil {
			return err
		}
		row, err := j.record(raw)
		j.skip(len(raw))
		return j.emit(row, err)
	})
}

// pass skips a value, by its parts if it is too large to hold.
func (j *jsonFile) pass(depth int) error {
	raw, err := j.value()
	switch {
	case err == nil:
		j.skip(len(raw))
	case !errors.Is(err, errTooLarge):
	case raw[0] == '"':
		return j.passString()
	case depth < maxDepth && (raw[0] == '[' || raw[0] == '{'):
		return j.each(func(string) error { return j.pass(depth + 1) })
	}
	return err
}

func (j *jsonFile) passString() error {
	j.skip(1)
	for {
		ahead, _ := j.peek(2)
		switch i := bytes.IndexAny(ahead, `"\`); {
		case i == 0 && ahead[0] == '"':
			j.skip(1)
			return nil
		case len(ahead) < 2:
			return errCutOff
		case i == 0:
			j.skip(2)
		case i < 0:
			j.skip(len(ahead))
		default:
			j.skip(i)
		}
	}
}

var errCutOff = errors.New("invalid JSON: it is cut off")

// each calls visit before each value of the array or object that comes next. visit must pass it.
func (j *jsonFile) each(visit func(key string) error) error {
	object := j.kind() == '{'
	j.skip(1)
	for {
		var key []byte
		switch kind := j.kind(); {
		case kind == 0:
			return errCutOff
		case kind == ',':
			j.skip(1)
			continue
		case object && kind == '}', !object && kind == ']':
			j.skip(1)
			return nil
		case object:
			raw, err := j.value()
			if err != nil {
				return err
			}
			key, err = jsontext.AppendUnquote(nil, raw)
			if j.skip(len(raw)); err != nil || j.kind() != ':' {
				return errors.New(`invalid JSON: expected a "key" and a colon`)
			}
			j.skip(1)
		}
		if err := visit(string(key)); err != nil {
			return err
		}
	}
}

// kind passes white space and byte order marks, and returns the next byte, or 0 at the end.
func (j *jsonFile) kind() byte {
	for {
		switch ahead, _ := j.peek(len(bom)); {
		case len(ahead) == 0:
			return 0
		case ahead[0] <= ' ':
			j.skip(1)
		case bytes.HasPrefix(ahead, []byte(bom)):
			j.skip(len(bom))
		default:
			return ahead[0]
		}
	}
}

// value returns the next value without passing it or, with errTooLarge, its start.
func (j *jsonFile) value() ([]byte, error) {
	j.kind()
	for want := 1; ; {
		ahead, more := j.peek(want)
		j.decoder.Reset(bytes.NewBuffer(ahead), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		raw, err := j.decoder.ReadValue()
		cut := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
		var syntax *jsontext.SyntacticError
		switch {
		case more && (cut || len(raw) == len(ahead)):
			want = 2 * len(ahead)
		case err == nil:
			return ahead[:len(raw)], nil
		case cut && j.ended:
			return nil, errCutOff
		case cut:
			return ahead, errTooLarge
		case errors.As(err, &syntax):
			line := j.line + bytes.Count(ahead[:min(int(syntax.ByteOffset), len(ahead))], []byte{'\n'})
			if line > j.line {
				return nil, fmt.Errorf("invalid JSON on line %d: %w", line, syntax.Err)
			}
			return nil, fmt.Errorf("invalid JSON: %w", syntax.Err)
		default:
			return nil, err
		}
	}
}

func (j *jsonFile) describe() string {
	about := "JSON, " + strings.ToUpper(j.encoding)
	if j.chosen != nil {
		about += "; " + j.chosen.String()
	}
	return about
}

func (j *jsonFile) close() error {
	j.stop()
	return nil
}
