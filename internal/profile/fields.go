package profile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxFields keeps a table well within Postgres's limit of columns.
const maxFields = 500

var (
	identifier = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)
	// reservedColumns are those of every profile's table, and Postgres's own.
	reservedColumns = []string{
		"id", "ticket_id", "model", "raw_output", "status", "created_at",
		"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid",
	}
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	separator = regexp.MustCompile(`[^\pL\pN_]+`)
)

// columnFor turns orderId into order_id, and año into ano. The result may be no identifier.
func columnFor(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsMark(r) {
			return -1
		}
		return r
	}, norm.NFKD.String(name))
	return strings.ToLower(separator.ReplaceAllString(wordStart.ReplaceAllString(name, "${1}_$2"), "_"))
}

// readFields derives the table's view of the schema.
func (l *loader) readFields() {
	p := l.profile
	stored := &node{typ: typeObject}
	taken := map[string]bool{}
	for _, n := range p.root.props {
		f := Field{
			Name: n.name, Title: cmp.Or(n.title, n.name), Description: n.description, Kind: n.kind(),
			Required: !n.nullable, Stored: !n.unstored, Grounded: n.grounds,
			Min: cmp.Or(n.min, n.above), Max: cmp.Or(n.max, n.below), MaxLength: n.maxLength,
		}
		if f.Kind == KindText {
			f.Enum = n.choices()
		}
		if f.Stored {
			f.Column = cmp.Or(l.text(n.column), columnFor(n.name))
			switch at := cmp.Or(n.column, n.source); {
			case !identifier.MatchString(f.Column):
				l.fail(at, "%q cannot name a column. Give the field a `column:` of up to 63 lower-case letters, digits and _.", f.Column)
			case slices.Contains(reservedColumns, f.Column):
				l.fail(at, "the column %q is reserved. Give the field another, such as `column: extracted_%s`.", f.Column, f.Column)
			case taken[f.Column]:
				l.fail(at, "two fields share the column %q. Give one its own `column:`.", f.Column)
			}
			taken[f.Column] = true
			stored.addProp(n)
		}
		if f.Stored && n.invitesInvention() {
			l.warn(n.source, "%q is required text with no way to say \"absent\", so a model will invent it. "+
				"Add null to its `type`, or set `minLength: 1` if every ticket has one.", n.name)
		}
		p.Fields = append(p.Fields, f)
	}
	if p.stored = stored; len(stored.props) == len(p.root.props) {
		p.stored = p.root
	} else if len(stored.props) == 0 {
		l.fail(p.root.source, "no field is stored. Remove `stored: false` from one.")
	}
	if len(stored.props) > maxFields {
		l.fail(p.root.source, "the table would have over %d fields. Group some into objects.", maxFields)
	}
}

// invitesInvention exempts prose such as a summary, which its author marks as never blank.
func (n *node) invitesInvention() bool {
	prose := n.minLength == 1 && n.pattern == nil && n.format == "" && !n.grounds
	return n.typ == typeString && !n.nullable && n.enum == nil && !prose
}

func (n *node) kind() Kind {
	switch {
	case n.typ == typeString && n.format == formatDate:
		return KindDate
	case n.typ == typeString && n.format == formatTimestamp:
		return KindTimestamp
	case n.typ == typeString:
		return KindText
	case n.typ == typeInteger:
		return KindInteger
	case n.typ == typeNumber:
		return KindNumber
	case n.typ == typeBoolean:
		return KindBoolean
	case n.typ == typeArray && n.item.typ == typeString && !n.item.nullable:
		return KindTextList
	}
	return KindJSON
}

// fieldNames lists the fields for which keep is true.
func (p *Profile) fieldNames(keep func(Field) bool) (names []string) {
	for _, f := range p.Fields {
		if keep(f) {
			names = append(names, f.Name)
		}
	}
	return names
}
