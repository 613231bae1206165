package ticketfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// Writer writes rows of results as CSV or JSON Lines.
type Writer struct {
	columns []string
	file    *os.File // nil for standard output
	out     *bufio.Writer
	csv     *csv.Writer // nil for JSON Lines
}

// Create starts a file at path, or on stdout if path is "-". format is "csv", "jsonl", or "" to go
// by the extension, which for stdout means JSON Lines. A new file is its owner's alone.
func Create(path string, stdout io.Writer, format string, columns []string) (*Writer, error) {
	if format == "" && path == "-" {
		format = "jsonl"
	}
	format = strings.ToLower(cmp.Or(format, strings.TrimPrefix(filepath.Ext(path), ".")))
	if format != "csv" && format != "jsonl" && format != "ndjson" {
		return nil, fmt.Errorf("%s: results are written as CSV or JSON Lines: name a .csv or .jsonl file", path)
	}
	w := &Writer{columns: columns}
	if path != "-" {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) //nolint:gosec // The user names the file.
		if err != nil {
			return nil, err
		}
		w.file, stdout = file, file
	}
	w.out = bufio.NewWriter(stdout)
	if format == "csv" {
		// Excel needs the mark to take the file for UTF-8. The buffer keeps any error for Close.
		_, _ = w.out.WriteString(bom)
		w.csv = csv.NewWriter(w.out)
		names := make([]string, len(columns))
		for i, name := range columns {
			names[i] = guard(name)
		}
		_ = w.csv.Write(names)
	}
	return w, nil
}

// Write adds a row, with a value for each column; nil is null. In CSV null is an empty cell,
// and a list or an object is its JSON.
func (w *Writer) Write(values []json.RawMessage) error {
	if len(values) != len(w.columns) {
		return fmt.Errorf("a row has %d values for %d columns", len(values), len(w.columns))
	}
	cells := make([]string, len(values))
	var compact bytes.Buffer
	for i, value := range values {
		if len(value) == 0 {
			value = json.RawMessage("null")
		}
		compact.Reset()
		if err := json.Compact(&compact, value); err != nil {
			return fmt.Errorf("column %q: %w", w.columns[i], err)
		}
		cells[i] = compact.String()
	}
	if w.csv != nil {
		for i := range cells {
			cells[i] = csvCell(gjson.Parse(cells[i]))
		}
		return w.csv.Write(cells)
	}
	for i := range cells {
		cells[i] = string(appendString(nil, w.columns[i])) + ":" + cells[i]
	}
	_, err := w.out.WriteString("{" + strings.Join(cells, ",") + "}\n")
	return err
}

func csvCell(value gjson.Result) string {
	if value.Type != gjson.String {
		return cellOf(value).text
	}
	// Reading drops one carriage return before each line feed, even inside quotes.
	return strings.ReplaceAll(guard(value.Str), "\r\n", "\r\r\n")
}

// Close writes what is buffered. It leaves standard output open.
func (w *Writer) Close() error {
	if w.csv != nil {
		w.csv.Flush()
	}
	err := w.out.Flush()
	if w.file != nil {
		err = errors.Join(err, w.file.Close())
	}
	return err
}

var (
	// formula matches text that a spreadsheet may run or that would be read back as another id,
	// and such text with apostrophes before it, so that unguard can undo guard exactly.
	formula = regexp.MustCompile(`^'*([\t\r]|\s*[-=+@－＝＋＠]|\d+\.0$)`)
	// quotedNumber is how exports keep Excel from dropping an id's leading zeros.
	quotedNumber = regexp.MustCompile(`^="(\d+)"$`)
)

// guard makes a spreadsheet take s as text.
func guard(s string) string {
	if formula.MatchString(s) {
		return "'" + s
	}
	return s
}

// unguard removes what was added to a cell for a spreadsheet's sake.
func unguard(s string) string {
	switch {
	case strings.HasPrefix(s, "'") && formula.MatchString(s):
		return s[1:]
	case strings.HasPrefix(s, `="`):
		return quotedNumber.ReplaceAllString(s, "$1")
	}
	return s
}
