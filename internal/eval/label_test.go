package eval

import (
	"testing"

	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
)

func TestLabelsMatchByKind(t *testing.T) {
	const refused = "refused"
	for _, test := range []struct {
		kind                 profile.Kind
		label, equal, differ string
	}{
		{profile.KindBoolean, `"TRUE"`, `true`, `false`},
		{profile.KindBoolean, `"否"`, `false`, `null`},
		{profile.KindInteger, `"3.0"`, `3`, `30`},
		{profile.KindInteger, `"９００７１９９２５４７４０９９３"`, `9007199254740993`, `9007199254740992`},
		{profile.KindNumber, `"12.50"`, `1.25e1`, `12.51`},
		{profile.KindNumber, `"1,234"`, refused, ""},
		{profile.KindText, `" Ana  DÍAZ"`, `"ana díaz"`, `"ana diaz"`},
		{profile.KindText, `20261011`, `"20261011"`, `"020261011"`},
		{profile.KindText, `"N/A"`, `null`, `"x"`},
		{profile.KindText, `["a"]`, refused, ""},
		{profile.KindDate, `"2026/3/4"`, `"2026-03-04"`, `"2026-04-03"`},
		{profile.KindDate, `"2026年3月4日"`, `"2026-03-04"`, `null`},
		{profile.KindDate, `"3/4/2026"`, refused, ""},
		{profile.KindTimestamp, `"2026-03-04 08:00:00+08:00"`, `"2026-03-04T00:00:00Z"`, `"2026-03-04T08:00:00Z"`},
		{profile.KindTextList, `"b; A"`, `["a","b"]`, `["a"]`},
		{profile.KindTextList, `"[\"a, b\"]"`, `["a, b"]`, `["a","b"]`},
		{profile.KindTextList, `null`, `[]`, `["a"]`},
		{profile.KindJSON, `"{\"b\": 1.0, \"a\": [2]}"`, `{"a":[2],"b":1}`, `{"a":[2],"b":2}`},
	} {
		f := &profile.Field{Kind: test.kind}
		label, err := readValue(f, gjson.Parse(test.label))
		if (err != nil) != (test.equal == refused) {
			t.Errorf("%s %s: %v", test.kind, test.label, err)
		} else if err == nil && (!same(f, label, must(readValue(f, gjson.Parse(test.equal)))) || same(f, label, must(readValue(f, gjson.Parse(test.differ))))) {
			t.Errorf("%s %s, read as %s, should equal %s and not %s", test.kind, test.label, label, test.equal, test.differ)
		}
	}
}

func TestAnEnumsOwnNoneIsNotNull(t *testing.T) {
	f := &profile.Field{Kind: profile.KindText, Enum: []string{"none", "null"}}
	for label, want := range map[string]value{`"None"`: `"none"`, `"null"`: `"null"`, `null`: null} {
		if got := must(readValue(f, gjson.Parse(label))); got != want {
			t.Errorf("%s is read as %s", label, got)
		}
	}
}
