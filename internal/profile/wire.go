package profile

import (
	"encoding/json"
	"slices"
)

// WireSchema returns the schema for a provider's strict mode. It carries shape only,
// with the fields in the profile's order.
func (p *Profile) WireSchema(packed bool) json.RawMessage {
	if packed {
		return p.packedWire
	}
	return p.wire
}

// packNode is the shape of the reply to several tickets.
func (p *Profile) packNode() *node {
	element := &node{typ: typeObject, props: append([]*node{{name: p.packKey, typ: typeInteger}}, p.root.props...)}
	return &node{typ: typeObject, props: []*node{{name: packList, typ: typeArray, item: element}}}
}

func keyed(key string, v value) value {
	v.key = key
	return v
}

func objectOf(members ...value) value { return value{typ: typeObject, items: members} }

func listOf(items ...value) value { return value{typ: typeArray, items: items} }

func (n *node) wire() value {
	nullable := n.nullable && n.typ != typeNull
	// Every provider reads anyOf, but some read a list of types only for scalars.
	if n.typ == typeUnion || nullable && (n.typ == typeObject || n.typ == typeArray) {
		variants := n.variants
		if variants == nil {
			variants = []*node{{typ: n.typ, props: n.props, item: n.item}}
		}
		var forms []value
		for _, variant := range variants {
			forms = append(forms, variant.wire())
		}
		if nullable {
			forms = append(forms, new(node).wire())
		}
		return objectOf(keyed("anyOf", listOf(forms...)))
	}

	typ, enum := stringValue(typeNames[n.typ]), n.enum
	if nullable {
		typ, enum = listOf(typ, stringValue("null")), append(slices.Clone(enum), value{})
	}
	schema := objectOf(keyed("type", typ))
	switch {
	case n.enum != nil:
		schema.items = append(schema.items, keyed("enum", listOf(enum...)))
	case n.typ == typeArray:
		schema.items = append(schema.items, keyed("items", n.item.wire()))
	case n.typ == typeObject:
		var properties, required []value
		for _, prop := range n.props {
			properties = append(properties, keyed(prop.name, prop.wire()))
			required = append(required, stringValue(prop.name))
		}
		schema.items = append(schema.items,
			keyed("properties", objectOf(properties...)), keyed("required", listOf(required...)),
			keyed("additionalProperties", value{typ: typeBoolean, text: "false"}))
	}
	return schema
}

// maxFirstBudget is within the output limit of every common model.
const maxFirstBudget = 4096

// tokens estimates generously how long a value is. A reply that is cut off is asked for again
// with a larger budget, so this need only cover usual answers.
func (n *node) tokens() int {
	const (
		perKey, perScalar, perText, perReasoning = 5, 12, 200, 600
		usualItems                               = 8
	)
	total := 0
	switch {
	case n.enum != nil:
		for _, choice := range n.choices() {
			total = max(total, 2+len(choice)*2/3)
		}
	case n.typ == typeObject:
		for _, prop := range n.props {
			total += perKey + len(prop.name)/2 + prop.tokens()
		}
	case n.typ == typeUnion:
		for _, variant := range n.variants {
			total = max(total, variant.tokens())
		}
	case n.typ == typeArray:
		total = min(usualItems*n.item.tokens(), maxFirstBudget/4)
	case n.typ != typeString:
		total = perScalar
	case n.format != "" || n.pattern != nil || n.grounds:
		total = 3 * perScalar
	case n.maxLength > 0:
		total = min(2*n.maxLength+2, perReasoning)
	case n.unstored:
		total = perReasoning
	default:
		total = perText
	}
	return min(total, maxFirstBudget)
}
