package ticketfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

var separators = []struct {
	comma  byte
	format string
}{{',', "CSV"}, {'\t', "TSV"}, {';', "CSV with semicolons"}, {'|', "CSV with bars"}}

// lazyBytes is how far a row may go on after the line of a stray quote. It keeps a file full of
// such quotes from being scanned again for each row.
const lazyBytes = 32 << 10

// delimited reads CSV and TSV.
type delimited struct {
	*text
	opt    *Options
	format string
	comma  byte
	// padded is set if the header has a space after each separator. Then so has every row.
	padded bool
	// exact is set once a row has had just the header's cells, so that empty ones past them are no habit of the file.
	exact   bool
	layout  *layout
	scratch *bufio.Reader
}

// openDelimited takes the separator under which a header is found in head.
func openDelimited(t *text, head []byte, opt *Options) (source, error) {
	if i := bytes.IndexAny(head, "\r\n"); i >= 0 && head[i] == '\r' && !bytes.HasPrefix(bytes.TrimLeft(head[i:], "\r"), []byte("\n")) {
		t.window = newWindow(macLines{t.in}, MaxRowBytes)
		head, _ = t.peek(sampleBytes)
	}
	d := &delimited{text: t, opt: opt, scratch: bufio.NewReader(nil)}
	search := headerSearch{opt: opt}
	for _, separator := range separators {
		d.comma, d.format = separator.comma, separator.format
		for rest, tried := head[:min(len(head), sampleBytes)], 0; len(rest) > 0 && tried < headerRows; {
			row, size, err := d.parse(rest)
			if err != nil {
				size = len(rest)
				if i := bytes.IndexByte(rest, '\n'); i >= 0 {
					size = i + 1
				}
			}
			raw := rest[:size]
			if rest = rest[size:]; err == nil && blank(row) {
				continue
			}
			if tried++; err == nil && search.try(row) {
				if reason := t.garbled(raw); reason != "" {
					return nil, errors.New(reason)
				}
				d.layout = search.best
				d.padded = d.comma != '\t' && bytes.Count(raw, []byte{d.comma, ' '}) >= max(len(row)-1, 1)
				t.skip(min(len(head), sampleBytes) - len(rest))
				return d, nil
			}
		}
	}
	if search.best != nil {
		if reason := t.garbled([]byte(strings.Join(search.best.names, ""))); reason != "" {
			return nil, errors.New(reason)
		}
	}
	return nil, search.failure()
}

// macLines turns the lone carriage returns of Excel's "Macintosh" CSV into line feeds.
type macLines struct{ io.Reader }

func (m macLines) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// parse reads the first row of data and says how far it got, even on an error.
func (d *delimited) parse(data []byte) (row []string, size int, err error) {
	read := func(lazy bool) {
		d.scratch.Reset(bytes.NewReader(data))
		r := csv.NewReader(d.scratch)
		r.Comma, r.LazyQuotes, r.TrimLeadingSpace = rune(d.comma), lazy, d.padded
		row, err = r.Read()
		size = int(r.InputOffset())
	}
	if read(false); !errors.Is(err, csv.ErrBareQuote) {
		return row, size, err
	}
	// A quote inside an unquoted cell (a 24" screen) has one reading. The lazy parser would also
	// let an unclosed quote swallow the rows below, so a cell of several lines must be well quoted.
	whole := len(data)
	data = data[:min(whole, size+lazyBytes)]
	if read(true); size == len(data) && size < whole {
		return nil, size, csv.ErrQuote
	}
	written := strings.ReplaceAll(string(data[:size]), "\r\n", "\n")
	for _, c := range row {
		if strings.Contains(c, "\n") && !strings.Contains(written, `"`+strings.ReplaceAll(c, `"`, `""`)+`"`) {
			return nil, size, csv.ErrQuote
		}
	}
	return row, size, err
}

// ahead parses the next row without passing it.
func (d *delimited) ahead() (row []string, raw []byte, err error) {
	for want := 1; ; {
		data, more := d.peek(want)
		switch {
		case len(data) == 0:
			return nil, nil, d.end()
		case data[0] == '\n' || data[0] == '\r':
			d.skip(1)
			continue
		}
		row, size, err := d.parse(data)
		switch {
		case size < len(data) || d.ended && d.err == nil:
			return row, data[:size], err
		case d.err != nil:
			return nil, nil, d.err
		case !more:
			return nil, data, errTooLarge
		}
		want = 2 * len(data)
	}
}

func (d *delimited) next() (Row, error) {
	for {
		row, raw, err := d.ahead()
		if raw == nil {
			return Row{}, err
		}
		line := d.line
		if err != nil {
			return Row{}, d.resume(err)
		}
		reason := d.garbled(raw)
		d.skip(len(raw))
		if blank(row) {
			continue
		}
		if again := d.layout.headerAgain(row, d.opt); again != nil {
			d.layout, d.exact = again, false
			continue
		}
		if reason == "" {
			reason = d.misfit(row)
		}
		if reason != "" {
			return Row{}, &RowError{line, reason}
		}
		for _, i := range d.layout.id {
			row[i] = wholeNumber(row[i])
		}
		for i := range row {
			row[i] = unguard(row[i])
		}
		return d.layout.row(line, d.layout.cells(row), d.opt)
	}
}

// misfit says why the row's cells may be under the wrong columns, or returns "".
func (d *delimited) misfit(row []string) string {
	width := len(d.layout.names)
	d.exact = d.exact || len(row) == width
	// A separator in the text pushes its rest into the next column, and an empty last cell off the end.
	pushed := d.exact && len(row) > width && !blank(row[slices.Max(d.layout.text)+1:])
	switch {
	case pushed, len(row) > width && !blank(row[width:]):
		return fmt.Sprintf("the row has %d cells and the header %d: a cell that holds %q needs quotes", len(row), width, d.comma)
	case len(row) <= max(slices.Max(d.layout.id), slices.Max(d.layout.text)):
		return fmt.Sprintf("the row has only %d of the header's %d cells", len(row), width)
	}
	return ""
}

// resume passes a row that could not be parsed, up to the next line that starts a whole row.
func (d *delimited) resume(cause error) error {
	reason := `a quote is unclosed, or not doubled ("") inside a quoted cell`
	if errors.Is(cause, errTooLarge) {
		reason = cause.Error() + ", or a quote is unclosed"
	}
	for first := d.line; ; {
		last := d.skipLine()
		row, raw, err := d.ahead()
		if raw == nil || err == nil && len(row) == len(d.layout.names) {
			return badLines(first, last, reason)
		}
	}
}

func (d *delimited) describe() string {
	return fmt.Sprintf("%s, %s; %s", d.format, strings.ToUpper(d.encoding), d.layout)
}

func (*delimited) close() error { return nil }
