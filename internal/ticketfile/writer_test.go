package ticketfile

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, path, format string, columns []string, rows ...[]json.RawMessage) *bytes.Buffer {
	t.Helper()
	var out bytes.Buffer
	w, err := Create(path, &out, format, columns)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		if err := w.Write(row); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return &out
}

func TestFormatByExtension(t *testing.T) {
	dir := t.TempDir()
	for name, want := range map[string]string{
		"r.CSV":   bom + "a,b,c,d\n'=1+1,-2,,\"[1,2]\"\n",
		"r.jsonl": `{"a":"=1+1","b":-2,"c":null,"d":[1,2]}` + "\n",
	} {
		path := filepath.Join(dir, name)
		write(t, path, "", []string{"a", "b", "c", "d"}, []json.RawMessage{[]byte(`"=1+1"`), []byte("-2"), nil, []byte("[1,\n2]")})
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
	if _, err := Create(filepath.Join(dir, "r.xlsx"), nil, "", nil); err == nil {
		t.Error("an unknown extension was accepted")
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	pieces := []string{"0", "7", ".0", "a", "订单", "😀", "=", "+", "-", "@", "＝", "'", `"`, `="1"`, ",", ";", "|", "\t", "\r", "\n", " ", "{", `\`, bom}
	random := rand.New(rand.NewPCG(1, 2))
	some := func() string {
		var s strings.Builder
		for range random.IntN(6) {
			s.WriteString(pieces[random.IntN(len(pieces))])
		}
		return s.String()
	}
	var want [][2]string
	var values [][]json.RawMessage
	for len(want) < 5000 {
		if id, text := strings.TrimSpace(some()), some(); id != "" {
			want = append(want, [2]string{id, text})
			values = append(values, []json.RawMessage{appendString(nil, id), appendString(nil, text), appendString(nil, some())})
		}
	}
	for _, format := range []string{"csv", "jsonl"} {
		out := write(t, "-", format, []string{"ticket_id", "text", "summary"}, values...)
		rows, results := read(bytes.NewReader(out.Bytes()), Options{})
		if len(rows) != len(want) || len(results) != len(want) {
			t.Fatalf("%s: %d rows in %d results, want %d", format, len(rows), len(results), len(want))
		}
		for i, row := range rows {
			if got := [2]string{row.Ticket.ID, row.Ticket.Text}; got != want[i] {
				t.Fatalf("%s: got %q, want %q", format, got, want[i])
			}
		}
		if format == "csv" {
			checkNoFormula(t, out)
		}
	}
}

func checkNoFormula(t *testing.T, file *bytes.Buffer) {
	t.Helper()
	table, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range table {
		for _, c := range row {
			if strings.IndexAny(strings.TrimSpace(c), "=+-@＝") == 0 {
				t.Fatalf("%q could run as a formula", c)
			}
		}
	}
}
