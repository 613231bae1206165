package ticketfile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

// formatted is a number with a number format.
type formatted struct {
	value  float64
	format string
}

// book makes a workbook with the sheets Sheet1, Sheet2 and so on.
func book(t *testing.T, sheets ...[][]any) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	f := excelize.NewFile()
	for i, rows := range sheets {
		name := fmt.Sprint("Sheet", i+1)
		_, err := f.NewSheet(name)
		must(err)
		for y, row := range rows {
			for x, value := range row {
				at := fmt.Sprintf("%c%d", 'A'+x, y+1)
				if n, ok := value.(formatted); ok {
					style, err := f.NewStyle(&excelize.Style{CustomNumFmt: &n.format})
					must(err)
					must(f.SetCellStyle(name, at, at, style))
					value = n.value
				}
				must(f.SetCellValue(name, at, value))
			}
		}
	}
	out, err := f.WriteToBuffer()
	must(err)
	return out.String()
}

// withRows makes a workbook whose sheet has a header and then goes on with the given XML.
func withRows(t *testing.T, rest string) string {
	t.Helper()
	f, err := excelize.OpenReader(strings.NewReader(book(t, [][]any{{"id", "text"}})))
	if err != nil {
		t.Fatal(err)
	}
	f.Pkg.Store("xl/worksheets/sheet1.xml",
		[]byte(`<worksheet><sheetData><row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>`+rest))
	out, err := f.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestWorkbooks(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	one, two := [][]any{{"id", "text"}, {1, "a"}}, [][]any{{"id", "text"}, {2, "b"}}
	check(t, []fileCase{
		{name: "title and gaps", want: "4 007=a\nb|6 8=|7 9=c", file: book(t, [][]any{{"Read me"}},
			[][]any{{"五月工单"}, {}, {"工单号", "内容"}, {"007", "a\nb"}, {}, {8}, {9, "c", "a note"}})},
		{name: "number formats", want: "2 000123=a|4 7001=b|5 202603020001=c|line 6: …rounded…|line 7: …rounded…|8 202603020000000013=f", file: book(t, [][]any{
			{"id", "text"}, {formatted{123, "000000"}, "a"}, {}, {formatted{7001, "#,##0.00"}, "b"},
			{formatted{202603020001, "0.00E+00"}, "c"}, {formatted{202603020000000013, "0"}, "d"},
			{202603020000000013.0, "e"}, {"202603020000000013", "f"},
		})},
		{name: "two sheets", file: book(t, one, two), want: "final: …Sheet1…Sheet2…--sheet…"},
		{name: "named sheet", file: book(t, one, two), want: "2 2=b", opt: Options{Sheet: "sheet2"}},
		{name: "wrong sheet", file: book(t, one), want: "final: …not there…Sheet1…", opt: Options{Sheet: "May"}},
		{name: "escapes and runs", want: "2 1=a\r\n😀 _x0041_", file: withRows(t,
			`<row><c><v>1</v></c><c t="inlineStr"><is><r><t>a_x000D_&#10;</t></r><r><t>_xD83D__xDE00_ _x005F_x0041_</t></r><rPh><t>b</t></rPh></is></c></row></sheetData></worksheet>`)},
		{name: "broken sheet", want: "line 2: …missing…|final: …after row 2…", file: withRows(t, `<row><c t="s"><v>99</v></c></row><row`)},
		{name: "cut off", file: book(t, one)[:900], want: "final: …not a readable xlsx…"},
	})
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("temporary files: %v, %v", left, err)
	}
}
