package eval

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/profile"
	"ticketsift/internal/ticketfile"
	"ticketsift/llm"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func load(p *profile.Profile, file string, only ...string) (*Set, error) {
	r, err := ticketfile.Open("-", strings.NewReader(file), ticketfile.Options{Decode: p.Decode, Labels: Labels(p)})
	if err != nil {
		return nil, err
	}
	rows, err := ReadAll(r.All())
	if err != nil {
		return nil, err
	}
	return NewSet(p, rows, only)
}

var ecommerce = must(profile.Load("ecommerce"))

func run(t *testing.T, file string, script llmtest.Script, pack int) (*Report, *llmtest.Server, error) {
	t.Helper()
	server := llmtest.New(t, script)
	x := must(llm.New(llm.Config{Endpoint: llm.Endpoint{BaseURL: server.URL, Model: "scripted"}, Pack: pack}, ecommerce))
	t.Cleanup(x.Close)
	r, err := must(load(ecommerce, file)).Run(t.Context(), x, 0.95, func(uint64, uint64) {})
	return r, server, err
}

const sheet = `id,text,category,order_id,need_human,summary
right,退货 202610110087,退换货,202610110087,FALSE,要退货
twin,退货 202610110087,退换货,202610110087,no,要退货
invented,卡号 6200451178903,其他,,false,问积分
refused,refuse this,退换货,,false,无
unlabelled,稍后再标,,,,
`

func refusing(r llmtest.Request) llmtest.Reply {
	if strings.Contains(r.Prompt, "refuse") {
		return llmtest.Reply{Refusal: "No."}
	}
	return llmtest.Right(r)
}

func TestScores(t *testing.T) {
	r, server, err := run(t, sheet, refusing, 1)
	if err != nil {
		t.Fatal(err)
	}
	if r.Right != 2 || r.Of != 4 || r.Accepted.Right != 2 || r.Accepted.Of != 3 {
		t.Errorf("%+v in all, and %+v accepted", r.Rate, r.Accepted)
	}
	if server.Calls() != 3 || r.Cost.Shared != 1 || r.Cost.Tokens.Total() != 3*350 {
		t.Errorf("%d calls cost %+v", server.Calls(), r.Cost)
	}
	if len(r.Fields) != 3 || len(r.Notes) != 2 {
		t.Fatalf("the summary or the unlabelled row was not set aside: %+v, %q", r.Fields, r.Notes)
	}
	if f := r.Fields[1]; f.Name != "order_id" || f.Absent != 2 || f.Invented != 1 || f.Right != 2 {
		t.Errorf("%+v", f)
	}
	want := &Confusion{[]string{"退换货", "其他"}, []string{"退换货", "其他", noAnswer}, [][]int{{2, 0, 1}, {1, 0, 0}}}
	if got := r.Fields[0].Confusion; !reflect.DeepEqual(got, want) {
		t.Errorf("confusion %+v", got)
	}
	if len(r.Mistakes) != 2 || r.Mistakes[0].ID != "invented" || r.Mistakes[0].Line != 4 {
		t.Errorf("the mistake that ended ok is not first: %+v", r.Mistakes)
	}
}

func numbered(n int) string {
	file := "id,text,order_id\n"
	for i := range n {
		file += fmt.Sprintf("t%d,退货 %d,%[2]d\n", i, 202610000000+i)
	}
	return file
}

func TestPacksShareCalls(t *testing.T) {
	r, server, err := run(t, numbered(32), llmtest.Right, 8)
	if err != nil || r.Right != 32 || server.Calls() > 16 {
		t.Errorf("%v: %+v in %d calls", err, r, server.Calls())
	}
}

func TestOutageIsAnErrorWithItsCause(t *testing.T) {
	_, _, err := run(t, sheet, llmtest.Always(llmtest.Error(401, "invalid_api_key", "Incorrect API key")), 1)
	if err == nil || !strings.Contains(err.Error(), "key") {
		t.Errorf("got %v", err)
	}
}

func TestCompareWithASavedReport(t *testing.T) {
	file, path := numbered(10), filepath.Join(t.TempDir(), "before.json")
	before, _, _ := run(t, file, llmtest.With("order_id", "null"), 1)
	if err := os.WriteFile(path, must(json.Marshal(before)), 0o600); err != nil {
		t.Fatal(err)
	}
	r, _, _ := run(t, file, llmtest.Right, 1)
	r.Compare(must(must(load(ecommerce, file)).ReadReport(path)), "before")
	if d := r.Comparison.All; d.OnlyThis != 10 || d.OnlyOther != 0 || math.Abs(d.P-2.0/1024) > 1e-9 {
		t.Errorf("%+v", d)
	}
	if verdict := r.Comparison.Verdict(); !strings.Contains(verdict, "better than before") {
		t.Error(verdict)
	}
	for _, other := range []string{numbered(9), strings.Replace(file, "t3", "u3", 1), strings.Replace(file, "order_id", "summary", 1)} {
		set, err := load(ecommerce, other, strings.Split(strings.Fields(other)[0], ",")[2])
		if _, refusal := must(set, err).ReadReport(path); refusal == nil {
			t.Errorf("compared with other tickets or fields: %s", other)
		}
	}
}

func TestTicketTextStaysText(t *testing.T) {
	r, _, _ := run(t, `{"ticket_id":"<i>\u001b[2J","text":"<script>alert(1)</script>\u001b[2J","expected":{"category":"其他"}}`, llmtest.Right, 1)
	r.Compare(r, "itself")
	var page, text bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	if got := page.String(); !strings.Contains(got, "&lt;script&gt;") || !strings.Contains(got, "<polyline") ||
		strings.Contains(got, "<script") || strings.Contains(got, "<i>") || strings.Contains(got, "ZgotmplZ") || strings.Contains(got, "NaN") {
		t.Error(got)
	}
	if err := r.WriteText(&text); err != nil || strings.Contains(text.String(), "\x1b") || !strings.Contains(text.String(), "alert(1)") {
		t.Errorf("%v: %q", err, text.String())
	}
}

func TestFilesThatCannotBeScored(t *testing.T) {
	for file, want := range map[string]string{
		"id,text\n1,你好\n":                                       "no ticket has a label",
		"id,text,category\n1,你好,\n":                             "no ticket has a label",
		"id,text,summary\n1,你好,问好\n":                            "only if --field names it",
		"id,text,category\n1,你好,其他\n2,再见,退款\n":                  `line 3: category is "退款", but must be one of 物流查询`,
		"id,text,order_id\n1,你好,2.02603E+17\n":                  "line 2: order_id",
		"id,text,need_human\n1,你好,maybe\n":                      "true or false",
		"id,text,category\n1,你好,其他\n,再见,其他\n":                   "line 3: the id",
		`{"ticket_id":1,"text":"hi","expected":{"topic":"其他"}}`: `line 1 labels "topic"`,
	} {
		if _, err := load(ecommerce, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestShippedExamplesLoad(t *testing.T) {
	const dir = "../../docs/examples/"
	for _, name := range profile.Builtin() {
		if set, err := load(must(profile.Load(name)), string(must(os.ReadFile(dir+name+".jsonl")))); err != nil || len(set.tickets) != 50 {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, name := range []string{"banking", "cfpb", "asap"} {
		if p, err := profile.Load(dir + name + ".yaml"); err != nil || p.Warnings != nil {
			t.Errorf("%s: %v, %+v", name, err, p)
		}
	}
}
