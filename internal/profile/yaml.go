package profile

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// Limits of a profile's file. Nodes are counted with anchors expanded.
const (
	maxProfileBytes = 1 << 20
	maxYAMLNodes    = 200_000
	maxYAMLDepth    = 100
)

// remark is an error or a warning about one line.
type remark struct {
	line int
	text string
}

// reader takes typed values from YAML nodes. It notes each fault and carries on, so that
// one run shows them all. A nil node is an absent key, and gives the zero value.
type reader struct {
	faults, doubts []remark
}

func (r *reader) fail(at *yaml.Node, format string, args ...any) {
	r.faults = append(r.faults, remark{at.Line, fmt.Sprintf(format, args...)})
}

func (r *reader) warn(at *yaml.Node, format string, args ...any) {
	r.doubts = append(r.doubts, remark{at.Line, fmt.Sprintf(format, args...)})
}

func render(filename string, remarks []remark) (lines []string) {
	slices.SortStableFunc(remarks, func(a, b remark) int { return a.line - b.line })
	seen := map[remark]bool{}
	for _, r := range remarks {
		if !seen[r] {
			lines = append(lines, fmt.Sprintf("%s:%d: %s", filename, r.line, r.text))
		}
		seen[r] = true
	}
	return lines
}

// expand puts each anchor's node in place of its aliases, and reports whether the limits hold.
func expand(n *yaml.Node, depth int, budget *int) bool {
	if *budget--; *budget < 0 || depth > maxYAMLDepth {
		return false
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if !expand(n.Content[i], depth+1, budget) {
			return false
		}
	}
	return true
}

func isNull(n *yaml.Node) bool { return n == nil || n.ShortTag() == "!!null" }

type pair struct{ key, value *yaml.Node }

func (r *reader) pairs(n *yaml.Node) (pairs []pair) {
	if isNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.fail(n, "expected keys and values here. Write each as `key: value`.")
		return nil
	}
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		if seen[key.Value] {
			r.fail(key, "%q is given twice. Remove one.", key.Value)
			continue
		}
		seen[key.Value] = true
		pairs = append(pairs, pair{key, n.Content[i+1]})
	}
	return pairs
}

// section is a mapping whose keys are known.
type section map[string]*yaml.Node

// section reads a mapping. Keys that begin with "x-" are left for other tools.
func (r *reader) section(n *yaml.Node, known ...string) section {
	s := section{}
	for _, p := range r.pairs(n) {
		if key := p.key.Value; slices.Contains(known, key) {
			s[key] = p.value
		} else if !strings.HasPrefix(key, "x-") {
			r.fail(p.key, "unknown key %q. %s", key, suggest(key, known))
		}
	}
	return s
}

// suggest names the choice that was probably meant, or else all of them.
func suggest(got string, choices []string) string {
	best, distance := "", min(3, (len([]rune(got))+3)/2)
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(head(got, 80)), strings.ToLower(choice)); d < distance {
			best, distance = choice, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("Did you mean %q?", best)
	case len(choices) == 0:
		return "Remove it."
	}
	return "Use one of: " + strings.Join(choices, ", ") + "."
}

// text takes any scalar as it is written, so 007 and no stay what they look like.
func (r *reader) text(n *yaml.Node) string {
	switch {
	case n == nil:
		return ""
	case n.Kind != yaml.ScalarNode:
		r.fail(n, "expected text here. Put it in quotes.")
	case !storableText(n.Value):
		r.fail(n, "the text holds a NUL. Remove it.")
	}
	return n.Value
}

// oneOf reads a text that must be among the choices. It returns "" if it is not.
func (r *reader) oneOf(n *yaml.Node, what string, choices []string) string {
	text := r.text(n)
	if n != nil && !slices.Contains(choices, text) {
		r.fail(n, "%q is not %s. %s", text, what, suggest(text, choices))
		return ""
	}
	return text
}

// items returns a list's items. Anything else counts as a list of one.
func items(n *yaml.Node) []*yaml.Node {
	switch {
	case isNull(n):
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

func (r *reader) flag(n *yaml.Node) (on bool) {
	if n != nil && (isNull(n) || n.Decode(&on) != nil) {
		r.fail(n, "%q is neither true nor false. Write one of them.", n.Value)
	}
	return on
}

func (r *reader) number(n *yaml.Node) *float64 {
	if n == nil {
		return nil
	}
	var f float64
	if isNull(n) || n.Decode(&f) != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		r.fail(n, "%q is not a number. Write one such as 0.85, without quotes.", n.Value)
		return nil
	}
	return &f
}

// count reads a whole number that is at least least.
func (r *reader) count(n *yaml.Node, least int) int {
	f := r.number(n)
	if f == nil {
		return 0
	}
	if *f != math.Trunc(*f) || *f < float64(least) || *f > math.MaxInt32 {
		r.fail(n, "%s is out of range. Write a whole number from %d to %d.", n.Value, least, math.MaxInt32)
		return 0
	}
	return int(*f)
}

// value converts YAML to JSON.
func (r *reader) value(n *yaml.Node) value {
	switch {
	case isNull(n):
		return value{}
	case n.Kind == yaml.MappingNode:
		object := objectOf()
		for _, p := range r.pairs(n) {
			object.items = append(object.items, keyed(p.key.Value, r.value(p.value)))
		}
		return object
	case n.Kind == yaml.SequenceNode:
		list := listOf()
		for _, item := range n.Content {
			list.items = append(list.items, r.value(item))
		}
		return list
	case n.ShortTag() == "!!bool":
		return value{typ: typeBoolean, text: fmt.Sprint(r.flag(n))}
	case (n.ShortTag() == "!!int" || n.ShortTag() == "!!float") && isNumber(n.Value):
		return value{typ: typeNumber, text: n.Value}
	}
	return stringValue(r.text(n))
}
