package profile

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// Limits of a schema, which are those of OpenAI's strict mode.
const (
	maxSchemaNodes = 5000
	maxSchemaDepth = 10
	maxEnumValues  = 1000
)

// node is a compiled schema, with references resolved. Each stands for one place in the answer.
type node struct {
	name, path         string
	title, description string
	typ                jsonType
	nullable           bool
	bounds

	props    []*node
	index    map[string]int
	item     *node
	variants []*node

	enum      []value
	spellings map[string]string // other spellings of enum values, and aliases
	fallback  string
	nullIf    []string
	grounds   bool // it, or something in it, must occur in the ticket
	matches   *matcher

	unstored bool
	column   *yaml.Node
	source   *yaml.Node
}

// find returns a property's position, or -1. Replies mostly have it at the guess.
func (n *node) find(name string, guess int) int {
	if guess < len(n.props) && n.props[guess].name == name {
		return guess
	}
	if at, ok := n.index[name]; ok {
		return at
	}
	return -1
}

func (n *node) has(name string) bool { return n.find(name, 0) >= 0 }

func (n *node) addProp(prop *node) {
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[prop.name] = len(n.props)
	n.props = append(n.props, prop)
	n.grounds = n.grounds || prop.grounds
}

func (n *node) names() (names []string) {
	for _, prop := range n.props {
		names = append(names, prop.name)
	}
	return names
}

func (n *node) choices() (choices []string) {
	for _, v := range n.enum {
		choices = append(choices, v.text)
	}
	return choices
}

var (
	// annotations are keywords that change nothing here. A default is one: it would be a guess.
	annotations = []string{
		"$schema", "$id", "$comment", "$defs", "definitions", "default", "examples", "example", "deprecated",
		"readOnly", "writeOnly", "discriminator", "contentMediaType", "contentEncoding",
	}
	unsupported = []string{
		"not", "if", "then", "else", "dependencies", "dependentRequired", "dependentSchemas", "contains",
		"minContains", "maxContains", "minProperties", "maxProperties", "unevaluatedItems", "unevaluatedProperties",
		"additionalItems", "patternProperties", "propertyNames", "$dynamicRef", "$recursiveRef",
	}
	keywords = slices.Concat([]string{
		"type", "title", "description", "enum", "const", "nullable", "properties", "required", "additionalProperties",
		"items", "prefixItems", "anyOf", "oneOf", "allOf", "$ref", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
		"multipleOf", "minLength", "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems",
		"aliases", "fallback", "null_if", "grounded", "matches", "column", "stored",
	}, annotations, unsupported)
)

// compiler turns a JSON Schema into nodes.
type compiler struct {
	*reader
	document     *yaml.Node
	nodes, enums int
}

// place is where in the answer a schema applies.
type place struct {
	path     string
	depth    int
	optional bool
	variant  bool         // it is one form of a union, and shares the union's keywords
	within   []*yaml.Node // the targets of the references that led here
}

// gather reads a schema's keywords, and under them those that it refers to.
func (c *compiler) gather(src *yaml.Node, over section, at *place) section {
	if src.ShortTag() == "!!bool" {
		return maps.Clone(over)
	}
	s := c.section(src, keywords...)
	for _, key := range unsupported {
		if s[key] != nil {
			c.fail(s[key], "strict mode cannot carry %q. Remove it, and state the condition under `rules`.", key)
		}
	}
	ref, all := s["$ref"], items(s["allOf"])
	delete(s, "$ref")
	delete(s, "allOf")
	maps.Copy(s, over)
	switch {
	case len(all) > 1 || len(all) == 1 && ref != nil:
		c.fail(all[0], "strict mode cannot carry `allOf`. Merge its parts into one schema.")
	case len(all) == 1:
		return c.gather(all[0], s, at)
	case ref != nil:
		target := c.resolve(ref)
		if target != nil && (target == c.document || slices.Contains(at.within, target) || len(at.within) > maxYAMLDepth) {
			c.fail(ref, "%s refers to itself, and recursion has no bound. Spell out the levels that you need.", ref.Value)
		} else if target != nil {
			at.within = append(slices.Clip(at.within), target)
			return c.gather(target, s, at)
		}
	default:
		return s
	}
	return section{"type": {Kind: yaml.ScalarNode, Value: "boolean"}} // a stand-in that draws no further errors
}

// resolve follows a reference within the schema. Files and URLs are never read.
func (c *compiler) resolve(ref *yaml.Node) *yaml.Node {
	pointer, err := url.PathUnescape(c.text(ref))
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		c.fail(ref, "$ref may only point into this schema. Copy its target under `$defs`, and write #/$defs/NAME.")
		return nil
	}
	target := c.document
	for _, step := range strings.Split(pointer, "/")[1:] {
		if target = child(target, strings.NewReplacer("~1", "/", "~0", "~").Replace(step)); target == nil {
			c.fail(ref, "%s points at nothing. Define it, or correct the name.", ref.Value)
			return nil
		}
	}
	return target
}

func (c *compiler) compile(src *yaml.Node, over section, at place) *node {
	n := &node{path: at.path, source: src, nullable: at.optional}
	if c.nodes++; c.nodes > maxSchemaNodes {
		c.fail(c.document, "the schema has over %d parts. Ask for less.", maxSchemaNodes)
		return n
	}
	if at.depth > maxSchemaDepth {
		c.fail(src, "the schema is nested over %d levels deep. Flatten it.", maxSchemaDepth)
		return n
	}
	s := c.gather(src, over, &at)
	n.nullable = n.nullable || c.flag(s["nullable"])
	if forms := c.forms(s, n); forms != nil {
		return c.union(n, s, forms, at)
	}
	c.annotate(n, s)
	if !c.readType(n, s) {
		return n
	}
	switch n.typ {
	case typeObject:
		c.properties(n, s, at)
	case typeArray:
		if tuple := cmp.Or(s["prefixItems"], s["items"]); tuple != nil && tuple.Kind == yaml.SequenceNode {
			c.fail(tuple, "this list is a tuple, which strict mode cannot carry. Make it an object, with a name for each place.")
			n.typ = typeNull
			return n
		}
		if isNull(s["items"]) {
			c.fail(src, "the list doesn't say what it holds. Add `items: {type: string}` or the like.")
			n.typ = typeNull
			return n
		}
		inherited := section{}
		if s["grounded"] != nil {
			inherited["grounded"] = s["grounded"]
		}
		n.item = c.compile(s["items"], inherited, place{path: at.path + ".*", depth: at.depth + 1, within: at.within})
		n.grounds = n.item.grounds
	default:
	}
	c.readBounds(n, s, at)
	c.readRepairs(n, s, at)
	return n
}

func (c *compiler) annotate(n *node, s section) {
	n.title, n.description = c.text(s["title"]), strings.TrimSpace(c.text(s["description"]))
	n.column = s["column"]
	n.unstored = s["stored"] != nil && !c.flag(s["stored"])
	if key := cmp.Or(s["column"], s["stored"]); key != nil && (n.path == "" || n.nested()) {
		c.fail(key, "only a top-level field has a column. Move this key there.")
	}
}

func (n *node) nested() bool { return strings.Contains(n.path, ".") }

// readType sets the node's type and enum, and reports whether it has a usable type.
func (c *compiler) readType(n *node, s section) bool {
	choices := items(s["enum"])
	if s["const"] != nil {
		choices = []*yaml.Node{s["const"]}
	}
	stated := slices.DeleteFunc(slices.Clone(choices), isNull)
	switch typ := s["type"]; {
	case typ != nil:
		if typ.Kind == yaml.SequenceNode && len(typ.Content) > 0 {
			typ = typ.Content[0]
		}
		name := c.oneOf(typ, "a JSON type", typeNames)
		if name == "" {
			return false
		}
		n.typ = jsonType(slices.Index(typeNames, name))
	case len(stated) > 0:
		n.typ = c.value(stated[0]).typ
		if !slices.ContainsFunc(stated, func(v *yaml.Node) bool { return v.ShortTag() != "!!int" }) {
			n.typ = typeInteger
		}
	case s["properties"] != nil:
		n.typ = typeObject
	default:
		c.fail(n.source, "this schema allows anything, which strict mode cannot carry. Give it a `type`.")
		return false
	}
	n.nullable = n.nullable || n.typ == typeNull || len(stated) < len(choices)
	if s["enum"] != nil && len(stated) == 0 && n.typ != typeNull {
		c.fail(s["enum"], "the enum has no values. List them.")
	}
	for _, choice := range stated {
		v := c.value(choice)
		switch {
		case n.typ == typeString:
			v = stringValue(c.text(choice))
		case n.typ == typeArray || n.typ == typeObject || v.typ != n.typ && (n.typ != typeInteger || v.typ != typeNumber):
			c.fail(choice, "this enum value is not a plain %s. Correct it, or the `type`.", typeNames[n.typ])
		}
		if c.enums++; c.enums == maxEnumValues+1 {
			c.fail(choice, "the schema has over %d enum values. Use fewer.", maxEnumValues)
		}
		n.enum = append(n.enum, v)
	}
	return true
}

func (c *compiler) properties(n *node, s section, at place) {
	props := c.pairs(s["properties"])
	if len(props) == 0 || !isOpenOrClosed(s["additionalProperties"]) {
		c.fail(n.source, "this object is an open map, which strict mode cannot carry. "+
			"Name all its keys under `properties`, or make it a list of objects with a key and a value.")
	}
	var names []string
	for _, p := range props {
		names = append(names, p.key.Value)
	}
	required := map[string]bool{}
	if list := s["required"]; list != nil && list.ShortTag() == "!!bool" {
		c.fail(list, "`required` is a list of names. Write it beside the `properties` that it names.")
	} else {
		for _, name := range items(list) {
			required[c.oneOf(name, "a property of this object", names)] = true
		}
	}
	for _, p := range props {
		name := c.text(p.key)
		if name == "" || len(name) > 100 || strings.ContainsFunc(name, unicode.IsControl) {
			c.fail(p.key, "this is no usable name for a field. Use 1 to 100 bytes on one line.")
		}
		path := strings.ReplaceAll(name, ".", "_")
		if at.path != "" {
			path = at.path + "." + path
		}
		prop := c.compile(p.value, section{}, place{path: path, depth: at.depth + 1, optional: !required[name], within: at.within})
		prop.name, prop.source = name, p.key
		n.addProp(prop)
	}
}

// isOpenOrClosed reports whether additionalProperties gives other keys no schema of their own.
func isOpenOrClosed(additional *yaml.Node) bool {
	return additional == nil || len(additional.Content) == 0
}

// child returns a mapping's value for a key, or a list's item at an index.
func child(n *yaml.Node, key string) *yaml.Node {
	for i, item := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && item.Value == key {
			return n.Content[i+1]
		}
		if n.Kind == yaml.SequenceNode && decimal(float64(i)) == key {
			return item
		}
	}
	return nil
}

func scalarNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
