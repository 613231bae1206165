package ticketfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/htmlindex"

	"ticketsift/internal/ticket"
)

// mapping is an input mapping that tries the given paths after the standard keys.
func mapping(idPath, textPath string) func([]byte) ticket.Ticket {
	return func(payload []byte) ticket.Ticket {
		got := gjson.GetManyBytes(payload, "ticket_id", "text")
		if !got[0].Exists() {
			got = gjson.GetManyBytes(payload, idPath, textPath)
		}
		t := ticket.Ticket{ID: got[0].String(), Text: got[1].Str, Message: payload}
		if t.ID == "" || len(t.ID) > ticket.MaxIDBytes || got[1].Type != gjson.String {
			t.Fault = "unreadable"
		}
		return t
	}
}

var standard = mapping("ticket_id", "text")

// read returns the rows, and a line for each result: "LINE ID=TEXT", "line N: …" or "final: …".
func read(in io.Reader, opt Options) (rows []Row, results []string) {
	if opt.Decode == nil {
		opt.Decode = standard
	}
	r, err := Open("-", in, opt)
	if err != nil {
		return nil, []string{"final: " + err.Error()}
	}
	for row, err := range r.All() {
		switch {
		case err == nil:
			rows = append(rows, row)
			results = append(results, fmt.Sprintf("%d %s=%s", row.Line, row.Ticket.ID, row.Ticket.Text))
		case isRowError(err):
			results = append(results, err.Error())
		default:
			results = append(results, "final: "+err.Error())
		}
	}
	if err := r.Close(); err != nil {
		results = append(results, "close: "+err.Error())
	}
	return rows, results
}

type fileCase struct {
	name, file string
	// want is the results, joined by "|". A "…" in one stands for any text.
	want string
	opt  Options
}

func check(t *testing.T, cases []fileCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			_, got := read(strings.NewReader(c.file), c.opt)
			if !slices.EqualFunc(got, strings.Split(c.want, "|"), matches) {
				t.Errorf("got  %.300q\nwant %q", got, c.want)
			}
		})
	}
}

func matches(got, want string) bool {
	parts := strings.Split(want, "…")
	rest, ok := strings.CutPrefix(got, parts[0])
	for _, part := range parts[1:] {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		ok = ok && found
	}
	return ok && (rest == "" || strings.HasSuffix(want, "…"))
}

func TestTables(t *testing.T) {
	check(t, []fileCase{
		{name: "subject joined", file: "Subject,TICKET-ID,Description\nHi,007,\"a\r\nb\"\r\n,8,c", want: "2 007=Hi\na\nb|4 8=c"},
		{name: "title and gaps", file: "Export, May\n\n;;\n工单编号;问题描述\n\n1;a,b\n;\n2;\n", want: "6 1=a,b|8 2="},
		{name: "sep line", file: "sep=;\nid;text\n1;a\n", want: "3 1=a"},
		{name: "bracketed title", file: "[May] tickets\nid\ttext\n1\ta 24\" screen\n", want: "3 1=a 24\" screen"},
		{name: "Macintosh", file: "id,text\r1,\"a\nb\"\r2,c\r", want: "2 1=a\nb|4 2=c"},
		{name: "padded", file: "id, text\n1, \"a, b\"\n", want: "2 1=a, b"},
		{name: "joined exports", file: bom + "id,text\n1,a\n" + bom + "id,text\n2,b\n", want: "2 1=a|4 2=b"},
		{name: "key before id", file: "Issue id,Issue key,Summary\n10,H-1,a\n", want: "2 H-1=a"},
		{name: "results", file: "ticket_id,summary,text\n1,short,long\n", want: "2 1=long"},
		{name: "spreadsheet ids", file: "id,text\n2.02603E+17,a\n\"=\"\"007\"\"\",b\n12.0,c\n,d\n合计,\n",
			want: "line 2: …rounded…|3 007=b|4 12=c|line 5: …empty|line 6: …totals…"},
		{name: "ragged", file: "id,text,x\n1,a,b,c\n2\n3,a\n4,a,b,,\n", want: "line 2: …4 cells…|line 3: …only 1…|4 3=a|5 4=a"},
		{name: "unclosed quote", file: "id,text\n1,\"a\nmore\n2,b\n3,\"c\"\n", want: "line 2: …quote…lines 2 to 3…|4 2=b|5 3=c"},
		{name: "stray and unclosed", file: "id,x,text\n1,5\",\"a\n2,,b\n", want: "line 2: …quote…|3 2=b"},
		{name: "too large", file: "id,text\n1," + strings.Repeat("x", MaxRowBytes) + "\n2,b\n", want: "line 2: …4 MiB…|3 2=b"},
		{name: "repeated id", file: "id,text,ID\n1,a,1\n2,b,3\n", want: "2 1=a|line 3: …different ids…"},
		{name: "two ids", file: "id,conversation_id,text\n1,2,a\n", want: "final: …could be…--id-column…"},
		{name: "unknown names", file: "Report\nRef;Notes\n1;a\n", want: `final: …--id-column…--text-column…"Ref", "Notes"`},
		{name: "flags", file: "Ref;id;A;B\n1;9;a;b\n", want: "2 1=b\na", opt: Options{IDColumn: "ref", TextColumns: []string{"B", "A"}}},
		{name: "wrong flag", file: "id,text\n1,a\n", want: `final: …"Ref" is not there…"id", "text"`, opt: Options{IDColumn: "Ref"}},
		{name: "long id", file: "id,text\n" + strings.Repeat("x", 300) + ",a\n", want: "line 2: unreadable"},
		{name: "empty", file: " \n", want: "final: …empty"},
		{name: "xls", file: "\xd0\xcf\x11\xe0", want: "final: …save it as .xlsx…"},
	})
}

func TestJSON(t *testing.T) {
	const a, b = `{"ticket_id":"1","text":"a"}`, `{"id":2,"body":"b"}`
	huge := `{"id":9,"text":"` + strings.Repeat("x", MaxRowBytes) + `\""}`
	const event = `{"event":"message_created","id":5,"content":"a","conversation":{"id":7}}`
	check(t, []fileCase{
		{name: "lines", file: "{\"id\":\n" + a + "\n\nnope\n[1]\n" + b + "\n{\"id\"", want: "line 1: invalid…|2 1=a|line 4: invalid…|line 5: …not a JSON object|6 2=b|line 7: …cut off"},
		{name: "array", file: "[\n" + a + ",\n3,\n" + b + "]", want: "2 1=a|line 3: …not a JSON object|4 2=b"},
		{name: "cut array", file: "[" + a + ",\n", want: "1 1=a|final: line 2: …cut off…"},
		{name: "in a row", file: "{\n \"id\": 3,\n \"text\": \"c\"\n}" + a + b, want: "1 3=c|4 1=a|4 2=b"},
		{name: "broken pretty object", file: "{\n \"id\": x,\n \"comments\": [\n  " + b + "\n ]\n}\n" + a, want: "line 1: …on line 2…lines 1 to 6…|7 1=a"},
		{name: "wrappers", file: `{"users":[` + b + `],"tickets":[` + a + `],"n":1}` + "\n" + `{"data":{"items":[` + b + `]}}`, want: "1 1=a|2 2=b"},
		{name: "wrapper of any name", file: `{"may":[` + a + `]}`, want: "1 1=a"},
		{name: "comments are no tickets", file: `{"ticket":{"id":1},"comments":[` + b + `]}`, want: "line 1: …input mapping"},
		{name: "items are no tickets", file: `{"id":1,"items":[` + b + `]}`, want: "line 1: …--text-column…"},
		{name: "large wrapper", file: `{"tickets":[` + a + ",\n" + huge + ",\n" + b + "]}", want: "1 1=a|line 2: …4 MiB|3 2=b"},
		{name: "large line", file: huge + "\n" + a, want: "line 1: …4 MiB|2 1=a"},
		{name: "numbers", file: `{"id":202603020000000013,"body":"a"}{"id":7.0,"body":null}`, want: "1 202603020000000013=a|1 7="},
		{name: "tree", file: `{"id":1,"description":{"type":"doc"}}`, want: "line 1: …input mapping"},
		{name: "event", file: event, want: "line 1: …webhook…"},
		{name: "envelope", file: `{"id":"e1","subject":"urn:t:7","detail":{"id":7}}`, want: "line 1: …webhook…"},
		{name: "mapped", file: event, want: "1 7=a", opt: Options{Decode: mapping("conversation.id", "content")}},
		{name: "mapped id stands", file: `{"id":5,"text":"a","t":{"id":7}}`, want: "line 1: unreadable", opt: Options{Decode: mapping("t.id", "t.text")}},
		{name: "filtered out", file: b, want: "line 1: …takes only questions", opt: Options{Decode: func(p []byte) ticket.Ticket {
			if t := standard(p); t.Fault == "" {
				return t
			}
			return ticket.Ticket{Fault: "the profile takes only questions", Ignored: true}
		}}},
		{name: "flag outranks", file: `{"ticket_id":"1","text":"a","en":"b"}`, want: "1 1=b", opt: Options{TextColumns: []string{"en"}}},
	})
}

func TestEncodings(t *testing.T) {
	in := func(name, s string) string {
		enc, err := htmlindex.Get(name)
		if err == nil {
			s, err = enc.NewEncoder().String(s)
		}
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	const text = "我的订单还没有发货，请尽快处理"
	const file = "id,text\n1," + text + "\n"
	check(t, []fileCase{
		{name: "GBK", file: in("gbk", file), want: "2 1=" + text},
		{name: "UTF-16", file: in("utf-16be", bom+file), want: "2 1=" + text},
		{name: "UTF-16 with no mark", file: in("utf-16le", file), want: "final: …--encoding utf-16le"},
		{name: "mark outranks flag", file: bom + file, want: "2 1=" + text, opt: Options{Encoding: "gbk"}},
		{name: "Western is not GBK", file: in("latin1", "id,text\n1,Rückgabe möglich\n"), want: "line 2: …--encoding…"},
		{name: "Big5 is not GBK", file: in("big5", "id,text\n1,我的訂單還沒有發貨\n"), want: "line 2: …--encoding…"},
		{name: "flag", file: in("latin1", "id,text\n1,Rückgabe\n"), want: "2 1=Rückgabe", opt: Options{Encoding: "windows-1252"}},
		{name: "one bad byte", file: file + "2,\xe6\n3,\ufffd\n", want: "2 1=" + text + "|line 3: …UTF-8…|4 3=\ufffd"},
		{name: "bad GBK", file: "id,text\n1,\x81\n", want: "line 2: …GBK…", opt: Options{Encoding: "gbk"}},
		{name: "JSON", file: "{\"id\":1,\"text\":\"\xff\"}", want: "line 1: …UTF-8…"},
		{name: "unknown", file: file, want: "final: …unknown…", opt: Options{Encoding: "klingon"}},
	})
}

func TestPayloadsAndLabels(t *testing.T) {
	const native = "{ \"text\": \"\\u0061\",\n \"ticket_id\": 1, \"expected\": {\"n\": 4} }"
	for _, c := range []struct{ file, payload, labels string }{
		{native, native, `{"n":4}`},
		{`{"id":1,"body":"a","kind":true}`, `{"ticket_id":"1","text":"a","columns":{"kind":true}}`, `{"kind":true}`},
		{"id,text,Kind,n\n1,a, x ,\n", `{"ticket_id":"1","text":"a","columns":{"Kind":" x "}}`, `{"kind":"x","n":null}`},
		{"id,text,n,expected.kind\n1,a,2,x\n", `{"ticket_id":"1","text":"a","columns":{"n":"2","expected.kind":"x"}}`, `{"kind":"x"}`},
		{"id,text,Tag,Tag,Updated\n1,a,x,y,2026-03-02 08:15:00 +0800\n",
			`{"ticket_id":"1","text":"a","updated_at":"2026-03-02T08:15:00+08:00","columns":{"Tag":["x","y"],"Updated":"2026-03-02 08:15:00 +0800"}}`, "null"},
		{"id,text,updated_at\n1,a,2026-03-02 08:15:00\n", `{"ticket_id":"1","text":"a","columns":{"updated_at":"2026-03-02 08:15:00"}}`, "null"},
	} {
		rows, results := read(strings.NewReader(c.file), Options{Labels: []string{"kind", "n"}})
		if len(rows) != 1 {
			t.Fatalf("%q: %q", c.file, results)
		}
		labels, err := json.Marshal(rows[0].Expected)
		if err != nil || string(rows[0].Payload) != c.payload || string(labels) != c.labels {
			t.Errorf("%q gave %s with labels %s, %v", c.file, rows[0].Payload, labels, err)
		}
	}
}

// A file larger than the window, arriving in pieces, loses nothing; if it then breaks, the row
// that was cut is not passed on.
func TestLongStreamThatBreaks(t *testing.T) {
	text := strings.Repeat("x", 9000)
	const n = MaxRowBytes/9000 + 50
	for _, format := range [][2]string{{"id,text\n", "%d,%s\n"}, {"", `{"id":%d,"text":"%s"}` + "\n"}, {`{"tickets":[`, `{"id":%d,"text":"%s"},`}} {
		var file strings.Builder
		file.WriteString(format[0])
		for i := range n + 1 {
			fmt.Fprintf(&file, format[1], i, text)
		}
		in := io.MultiReader(iotest.HalfReader(strings.NewReader(file.String()[:file.Len()-100])), iotest.ErrReader(errors.New("disk")))
		rows, results := read(in, Options{})
		if len(rows) != n || len(results) != n+1 || results[n] != "final: disk" {
			t.Fatalf("%q: %d rows, then %.80q", format, len(rows), results[len(results)-1])
		}
		for i, row := range rows {
			if row.Ticket.ID != fmt.Sprint(i) || row.Ticket.Text != text {
				t.Fatalf("%q: row %d differs", format, i)
			}
		}
	}
}

func TestRowsStayUnderTheirColumns(t *testing.T) {
	check(t, []fileCase{
		{name: "header again in capitals", file: "id,text\n1,a\nID,Text\n2,b\n", want: "2 1=a|4 2=b"},
		{name: "header again in another order", file: "id,text\n1,a\ntext,id\nb,2\n", want: "2 1=a|4 2=b"},
		{name: "id that is a column's name", file: "id,text\ntext,a\n", want: "2 text=a"},
		{name: "unquoted comma and an empty last cell", file: "id,text,tag\n1,a,\n2,b, c,\n3,d,,\n", want: "2 1=a|line 3: …needs quotes|4 3=d"},
		{name: "separator after every row", file: "id,text,tag\n1,a,x,\n2,b,y,\n", want: "2 1=a|3 2=b"},
	})
}
