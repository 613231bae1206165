package profile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// forms returns the alternatives of a union other than null, or nil if the schema is no union.
func (c *compiler) forms(s section, n *node) (forms []*yaml.Node) {
	list := items(cmp.Or(s["anyOf"], s["oneOf"]))
	if types := items(s["type"]); list == nil && len(types) > 1 {
		for _, typ := range types {
			list = append(list, &yaml.Node{Kind: yaml.MappingNode, Line: typ.Line, Content: []*yaml.Node{scalarNode("type"), typ}})
		}
		delete(s, "type")
	}
	for _, form := range list {
		if typ := child(form, "type"); typ != nil && typ.Value == "null" || allowsNothing(form) {
			n.nullable = true
		} else {
			forms = append(forms, form)
		}
	}
	return forms
}

// allowsNothing recognises {"not": {}}, which is how zod 3 spells undefined.
func allowsNothing(form *yaml.Node) bool {
	not := child(form, "not")
	return not != nil && not.Kind == yaml.MappingNode && len(not.Content) == 0
}

func (c *compiler) union(n *node, s section, forms []*yaml.Node, at place) *node {
	if s["anyOf"] != nil && s["oneOf"] != nil || s["properties"] != nil && cmp.Or(s["anyOf"], s["oneOf"]) != nil {
		c.fail(forms[0], "strict mode cannot combine these alternatives with the keys beside them. Make each a whole schema.")
		return n
	}
	mayBeDecimal := s["anyOf"] != nil && len(forms) == 2 && len(forms[1].Content) == 2
	delete(s, "anyOf")
	delete(s, "oneOf")
	if len(forms) == 1 {
		at.optional = n.nullable
		only := c.compile(forms[0], s, at)
		only.source = n.source
		return only
	}
	n.typ = typeUnion
	c.annotate(n, s)
	shared := maps.Clone(s)
	for _, key := range []string{"title", "description", "column", "stored", "nullable", "null_if", "aliases", "fallback"} {
		delete(shared, key)
	}
	for _, form := range forms {
		variant := c.compile(form, shared, place{path: at.path, depth: at.depth, variant: true, within: at.within})
		n.nullable, variant.nullable = n.nullable || variant.nullable, false
		n.grounds = n.grounds || variant.grounds
		n.variants = append(n.variants, variant)
	}
	// Some versions of pydantic export a Decimal's text with no pattern. As text it would escape the bounds.
	if mayBeDecimal && n.variants[0].typ == typeNumber && child(forms[1], "type") != nil && n.variants[1].typ == typeString {
		n.variants[1].typ, n.variants[1].format = typeNumber, formatDecimal
	}
	n.simplify()
	at.variant = n.typ == typeUnion
	c.readRepairs(n, s, at)
	return n
}

// simplify makes an enum of a union of constants, and a number of pydantic's Decimal.
func (n *node) simplify() {
	first := n.variants[0]
	if slices.ContainsFunc(n.variants, func(v *node) bool { return v.typ != first.typ || (v.enum == nil) != (first.enum == nil) }) {
		return
	}
	switch {
	case first.enum != nil:
		for _, variant := range n.variants {
			n.enum = append(n.enum, variant.enum...)
			if variant.description != "" {
				n.description = strings.TrimSpace(n.description + " " + strings.Join(variant.choices(), ", ") + ": " + variant.description)
			}
		}
	case first.typ == typeNumber && len(n.variants) == 2 && n.variants[1].format == formatDecimal:
		n.bounds = first.bounds
	default:
		return
	}
	n.typ, n.variants = first.typ, nil
}
