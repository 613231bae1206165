package profile

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

//go:embed starter.tmpl
var starter string

// Init writes a commented profile to start from. If jsonSchema is not nil, that becomes its schema,
// changed only where a comment says so.
func Init(name string, jsonSchema []byte) ([]byte, error) {
	if !profileName.MatchString(name) {
		return nil, fmt.Errorf("%q cannot name a profile: use %s", name, nameRule)
	}
	var schema bytes.Buffer
	if jsonSchema != nil {
		root, err := importSchema(bytes.TrimPrefix(jsonSchema, []byte("\uFEFF")))
		if err != nil {
			return nil, err
		}
		encoder := yaml.NewEncoder(&schema)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode(map[string]*yaml.Node{"schema": root}), encoder.Close()); err != nil {
			return nil, fmt.Errorf("write the schema: %w", err)
		}
	}
	var out bytes.Buffer
	err := template.Must(template.New("").Parse(starter)).Execute(&out,
		struct{ Name, Table, Schema string }{name, defaultTable(name), schema.String()})
	return out.Bytes(), err
}

func importSchema(src []byte) (*yaml.Node, error) {
	if len(src) > maxProfileBytes {
		return nil, errors.New("the schema is over 1 MiB")
	}
	compact := jsontext.Value(bytes.Clone(src))
	if err := compact.Compact(jsontext.AllowInvalidUTF8(false), jsontext.AllowDuplicateNames(false)); err != nil {
		return nil, fmt.Errorf("the schema is not valid JSON in UTF-8: %w", err)
	}
	root := toYAML(gjson.ParseBytes(compact), 0)
	if root == nil {
		return nil, fmt.Errorf("the schema is nested over %d levels deep", maxYAMLDepth)
	}
	// Tool definitions and response formats wrap their schema.
	for _, wrapper := range []string{"function", "json_schema", "parameters", "input_schema", "schema"} {
		root = cmp.Or(child(root, wrapper), root)
	}
	object := root
	if ref := child(root, "$ref"); ref != nil {
		object = cmp.Or((&compiler{reader: &reader{}, document: root}).resolve(ref), root)
	}
	properties := child(object, "properties")
	if properties == nil || properties.Kind != yaml.MappingNode || len(properties.Content) == 0 {
		return nil, errors.New(`the schema must describe an object, with its fields under "properties"`)
	}
	closeOpenParts(root)
	nameColumns(properties)
	return root, nil
}

// toYAML returns nil for JSON that is nested too deeply.
func toYAML(v gjson.Result, depth int) *yaml.Node {
	switch {
	case depth > maxYAMLDepth:
		return nil
	case v.Type == gjson.String:
		return scalarNode(v.Str)
	case v.Type != gjson.JSON:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: v.Raw}
	}
	n := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	if v.IsObject() {
		n.Kind, n.Style = yaml.MappingNode, 0
	}
	v.ForEach(func(key, item gjson.Result) bool {
		if v.IsObject() {
			n.Content = append(n.Content, scalarNode(key.Str))
		}
		if n.Content = append(n.Content, toYAML(item, depth+1)); item.Type == gjson.JSON {
			n.Style = 0
		}
		return true
	})
	if slices.Contains(n.Content, nil) {
		return nil
	}
	return n
}

// set gives a mapping's key a value, with a comment on why.
func set(mapping *yaml.Node, key string, v *yaml.Node, why string) {
	remove(mapping, key)
	name := scalarNode(key)
	name.HeadComment = why
	mapping.Content = append(mapping.Content, name, v)
}

func remove(mapping *yaml.Node, keys ...string) {
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		if slices.Contains(keys, mapping.Content[i].Value) {
			mapping.Content = slices.Delete(mapping.Content, i, i+2)
		}
	}
}

// closeOpenParts makes text of each part that allows any keys or any value.
func closeOpenParts(schema *yaml.Node) {
	if schema.Value == "true" {
		*schema = yaml.Node{Kind: yaml.MappingNode}
	}
	if schema.Kind != yaml.MappingNode {
		return
	}
	has := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return child(schema, key) != nil })
	}
	types := items(child(schema, "type"))
	typeAt := func(name string) int {
		return slices.IndexFunc(types, func(t *yaml.Node) bool { return t.Value == name })
	}
	properties := child(schema, "properties")
	switch composed := has("$ref", "anyOf", "oneOf", "allOf", "enum", "const"); {
	case composed, allowsNothing(schema):
	case typeAt("object") >= 0 && (properties == nil || len(properties.Content) == 0):
		types[typeAt("object")].Value = "string"
		remove(schema, "properties", "required", "additionalProperties", "patternProperties", "propertyNames", "minProperties", "maxProperties")
		set(schema, "type", child(schema, "type"), "An open object in the source, which strict mode cannot carry. List its properties to get an object.")
	case typeAt("array") >= 0 && !has("items", "prefixItems"):
		set(schema, "items", &yaml.Node{Kind: yaml.MappingNode}, "")
	case types == nil && properties == nil:
		set(schema, "type", scalarNode("string"), "Any value in the source, which strict mode cannot carry.")
	}
	for _, key := range []string{"properties", "$defs", "definitions", "anyOf", "oneOf"} {
		if group := child(schema, key); group != nil {
			for i, inner := range group.Content {
				if group.Kind == yaml.SequenceNode || i%2 == 1 {
					closeOpenParts(inner)
				}
			}
		}
	}
	if item := child(schema, "items"); item != nil {
		closeOpenParts(item)
	}
}

// nameColumns gives a column to each field whose own name cannot be one.
func nameColumns(properties *yaml.Node) {
	taken := slices.Clone(reservedColumns)
	for i := 0; i < len(properties.Content); i += 2 {
		field := properties.Content[i+1]
		natural := columnFor(properties.Content[i].Value)
		column := natural
		if slices.Contains(taken, column) {
			column = "extracted_" + strings.TrimPrefix(column, "_")
		}
		for n := i/2 + 1; !identifier.MatchString(column) || slices.Contains(taken, column); n++ {
			column = fmt.Sprintf("field_%d", n)
		}
		if taken = append(taken, column); column != natural && field.Kind == yaml.MappingNode && child(field, "column") == nil {
			set(field, "column", scalarNode(column), "The field's own name is taken, or cannot name a column.")
		}
	}
}
