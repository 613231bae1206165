package profile

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var (
	hiddenTags = []atom.Atom{atom.Script, atom.Style, atom.Title}
	// blockTags end a line, so that the digits of two cells or paragraphs never join.
	blockTags = []atom.Atom{
		atom.Br, atom.P, atom.Div, atom.Li, atom.Ul, atom.Ol, atom.Dt, atom.Dd, atom.Table, atom.Tr, atom.Td, atom.Th,
		atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Hr, atom.Pre, atom.Blockquote, atom.Img,
		atom.Section, atom.Article, atom.Header, atom.Footer, atom.Address, atom.Center,
	}
)

// htmlText returns the words that a reader of the HTML would see.
func htmlText(source string) string {
	var out strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(source))
	for hidden := false; ; {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			return tidy(out.String())
		case html.TextToken:
			if !hidden {
				out.Write(tokens.Text())
			}
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			if raw := string(tokens.Raw()); strings.Contains(raw, "@") && !strings.ContainsAny(raw, " \t\n=") {
				out.WriteString(raw) // an address in angle brackets
			}
			name, _ := tokens.TagName()
			tag := atom.Lookup(name)
			hidden = kind == html.StartTagToken && slices.Contains(hiddenTags, tag)
			if slices.Contains(blockTags, tag) {
				out.WriteByte('\n')
			}
		default:
		}
	}
}

// tidy drops blank lines and repeated spaces, which cost tokens.
func tidy(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}

// documentNode is a node of the Atlassian Document Format, in which Jira keeps rich text.
type documentNode struct {
	Type, Text string
	Attrs      struct{ Text, URL string }
	Content    []documentNode
}

func documentText(source string) (string, error) {
	var document documentNode
	if err := json.Unmarshal([]byte(source), &document); err != nil {
		return "", err
	}
	var out strings.Builder
	document.write(&out)
	return tidy(out.String()), nil
}

func (n *documentNode) write(out *strings.Builder) {
	out.WriteString(n.Text)
	if label := cmp.Or(n.Attrs.Text, n.Attrs.URL); label != "" {
		out.WriteString(" " + label + " ")
	}
	for i := range n.Content {
		n.Content[i].write(out)
	}
	if n.Content != nil || n.Type == "hardBreak" {
		out.WriteByte('\n')
	}
}
