package ticketfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// The usual names of columns, folded, the best first.
var (
	idNames = strings.Fields(`ticketid issuekey 工单编号 工单号 工单id 工单编码 工單編號 工單號 ticketnumber ticketno
		ticketnum ticketkey issueid caseid casenumber caseno id conversationid 会话id 会话编号 requestid
		问题编号 反馈编号 编号 編號 ticket key`)
	subjectNames = strings.Fields(`subject ticketsubject title tickettitle shortdescription
		工单标题 工单主题 问题标题 标题 主题 標題 主旨 summary 摘要 概要`)
	bodyNames = strings.Fields(`text tickettext descriptiontext description ticketdescription issuedescription
		plainbody bodytext body ticketbody content ticketcontent message customermessage
		工单内容 工單內容 工单描述 问题描述 問題描述 问题内容 反馈内容 咨询内容 投诉内容 留言内容 消息内容
		描述 内容 內容 正文 文本 留言 详情 details question 问题`)
	updatedNames = strings.Fields(`updatedat updated lastupdated lastupdatedtime lastupdatetime lastmodified
		更新时间 最后更新时间`)
	// totalNames stand in the id column of a table's last row.
	totalNames = strings.Fields(`total totals subtotal grandtotal sum 合计 总计 小计 合計 總計`)
)

// fold drops what varies between spellings of a name: case, width, spaces and punctuation.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(name))
}

// header is the names of a table's columns, or the keys of a JSON record.
type header struct{ names, folded []string }

func newHeader(names []string) header {
	h := header{make([]string, len(names)), make([]string, len(names))}
	for i, name := range names {
		h.names[i], h.folded[i] = strings.TrimSpace(name), fold(name)
	}
	return h
}

// find returns the columns that have the first of the folded names that any has.
func (h header) find(folded ...string) []int {
	for _, name := range folded {
		if at := indexes(h.folded, name); at != nil && name != "" {
			return at
		}
	}
	return nil
}

// named returns the columns that a user means by name.
func (h header) named(name string) []int {
	if at := indexes(h.names, strings.TrimSpace(name)); at != nil {
		return at
	}
	return h.find(fold(name))
}

func indexes(names []string, name string) (at []int) {
	for i := range names {
		if names[i] == name {
			at = append(at, i)
		}
	}
	return at
}

// list quotes the names of the given columns, or with nil of all, for a message.
func (h header) list(columns []int) string {
	const most = 60
	var quoted []string
	for i, name := range h.names {
		if columns == nil && name != "" {
			quoted = append(quoted, fmt.Sprintf("%.40q", name))
		} else if i < len(columns) {
			quoted = append(quoted, fmt.Sprintf("%.40q", h.names[columns[i]]))
		}
	}
	if len(quoted) > most {
		quoted = append(quoted[:most], "…")
	}
	return strings.Join(quoted, ", ")
}

// layout says which columns hold what. A name may be repeated, so each part is a list.
type layout struct {
	header
	id, text, updated []int
	// expected is a column whose cells are JSON objects of labels.
	expected []int
	labels   map[string]int
	// others is the remaining columns, grouped by name.
	others []group
	// problem says why the id or the text has no column, and which flag would give it one.
	problem string
}

type group struct {
	name    string
	columns []int
}

func newLayout(names []string, opt *Options) *layout {
	l := &layout{header: newHeader(names)}
	l.problem = strings.Join(slices.DeleteFunc([]string{l.chooseID(opt), l.chooseText(opt)},
		func(problem string) bool { return problem == "" }), "; ")
	l.updated, l.expected = l.find(updatedNames...), l.find("expected")
	l.chooseLabels(opt.Labels)

	used := make([]bool, len(names))
	for _, i := range slices.Concat(l.id, l.text) {
		used[i] = true
	}
	groups := map[string]int{}
	for i, name := range l.names {
		if used[i] {
			continue
		}
		if name == "" {
			name = fmt.Sprintf("column %d", i+1)
		}
		if _, ok := groups[name]; !ok {
			groups[name] = len(l.others)
			l.others = append(l.others, group{name: name})
		}
		g := &l.others[groups[name]]
		g.columns = append(g.columns, i)
	}
	return l
}

func (l *layout) chooseID(opt *Options) (problem string) {
	if opt.IDColumn != "" {
		if l.id = l.named(opt.IDColumn); l.id == nil {
			return fmt.Sprintf("--id-column %q is not there", opt.IDColumn)
		}
		return ""
	}
	if l.id = l.find(idNames...); l.id == nil {
		return "no ticket id under a usual name: pass --id-column"
	}
	if other := l.find("conversationid", "会话id", "会话编号"); other != nil && l.folded[l.id[0]] == "id" {
		return fmt.Sprintf("the ticket id could be %s or %s: pass --id-column", l.list(l.id), l.list(other))
	}
	return ""
}

func (l *layout) chooseText(opt *Options) (problem string) {
	for _, name := range opt.TextColumns {
		at := l.named(name)
		if at == nil {
			return fmt.Sprintf("--text-column %q is not there", name)
		}
		for _, i := range at {
			if !slices.Contains(l.text, i) {
				l.text = append(l.text, i)
			}
		}
	}
	if l.text != nil {
		return ""
	}
	subject, body := l.find(subjectNames...), l.find(bodyNames...)
	// Beside "text", as in a file of results, a summary or another field is not the customer's.
	if subject != nil && body != nil && l.folded[body[0]] == "text" {
		name := l.folded[subject[0]]
		if name == "summary" || name == "摘要" || slices.ContainsFunc(opt.Labels, func(s string) bool { return fold(s) == name }) {
			subject = nil
		}
	}
	if l.text = slices.Concat(subject, body); len(l.text) == 0 {
		return "no ticket text under a usual name: pass --text-column"
	}
	return ""
}

// chooseLabels takes bare names only where no column is marked as expected: beside those,
// they are a model's answers.
func (l *layout) chooseLabels(fields []string) {
	l.labels = map[string]int{}
	for _, prefix := range []string{"expected_", ""} {
		for _, field := range fields {
			if at := l.named(prefix + field); at != nil && !slices.Contains(l.text, at[0]) && !slices.Contains(l.id, at[0]) {
				l.labels[field] = at[0]
			}
		}
		if len(l.labels) > 0 {
			return
		}
	}
}

func (l *layout) String() string {
	return fmt.Sprintf("id from %s, text from %s", l.list(l.id[:1]), l.list(l.text))
}
