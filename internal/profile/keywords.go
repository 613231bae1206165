package profile

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

// pydantic exports a Decimal as a number, or as a string whose pattern begins like this.
const (
	decimalPattern = `^(?!^[-+.]*$)`
	formatDecimal  = "decimal"
)

// zodTimePattern begins zod's pattern for a time, which may forbid the offset that the model is asked for.
const zodTimePattern = `^(?:(?:\d\d[2468][048]|`

// maxSafeInteger is the bound that zod puts on every integer. It is not worth showing to a model.
const maxSafeInteger = 1<<53 - 1

func (c *compiler) readBounds(n *node, s section, at place) {
	// applies returns a keyword's value if the node has a type that it is for.
	applies := func(key string, types ...jsonType) *yaml.Node {
		if s[key] == nil || slices.Contains(types, n.typ) {
			return s[key]
		}
		if !at.variant {
			c.warn(s[key], "%q has no effect on type %s. Remove it, or correct the `type`.", key, typeNames[n.typ])
		}
		return nil
	}
	limit := func(key string) *float64 {
		f := c.number(applies(key, typeNumber, typeInteger))
		if f != nil && (*f == maxSafeInteger || *f == -maxSafeInteger) {
			return nil
		}
		return f
	}
	// OpenAPI 3.0 and draft 4 write the exclusive keyword as a switch on the other.
	side := func(key, exclusiveKey string) (inclusive, exclusive *float64) {
		if on := s[exclusiveKey]; on == nil || on.ShortTag() != "!!bool" {
			return limit(key), limit(exclusiveKey)
		} else if c.flag(on) {
			return nil, limit(key)
		}
		return limit(key), nil
	}
	n.min, n.above = side("minimum", "exclusiveMinimum")
	n.max, n.below = side("maximum", "exclusiveMaximum")
	if step := limit("multipleOf"); step != nil && *step > 0 {
		n.multipleOf, _ = new(big.Rat).SetString(decimal(*step))
	} else if step != nil {
		c.fail(s["multipleOf"], "`multipleOf` is not above 0. Write a step such as 0.01.")
	}
	n.minLength, n.maxLength = c.count(applies("minLength", typeString), 0), c.count(applies("maxLength", typeString), 1)
	n.minItems, n.maxItems = c.count(applies("minItems", typeArray), 0), c.count(applies("maxItems", typeArray), 1)
	n.unique = c.flag(applies("uniqueItems", typeArray))
	if n.min != nil && n.max != nil && *n.min > *n.max ||
		n.maxLength > 0 && n.minLength > n.maxLength || n.maxItems > 0 && n.minItems > n.maxItems {
		c.fail(cmp.Or(s["minimum"], s["minLength"], s["minItems"]), "the minimum is above the maximum, so nothing can pass. Swap them.")
	}
	if n.typ == typeString && s["format"] != nil {
		c.readFormat(n, s["format"], s["pattern"] != nil)
	}
	switch pattern := applies("pattern", typeString); {
	case pattern == nil:
	case strings.HasPrefix(pattern.Value, decimalPattern):
		n.typ, n.bounds = typeNumber, bounds{format: formatDecimal}
	case n.format == formatTimestamp && strings.HasPrefix(pattern.Value, zodTimePattern):
	case n.validFormat != nil && strings.Contains(pattern.Value, "(?!"):
		c.warn(pattern, "patterns have no look-ahead here, so only the format is checked. Remove the pattern.")
	default:
		n.pattern = c.regexp(pattern, "", "")
	}
}

// unicodeEscape is JavaScript's spelling of a code point, which Go writes as \x{…}.
var unicodeEscape = regexp.MustCompile(`\\\\|\\u[0-9A-Fa-f]{4}`)

func (c *compiler) regexp(source *yaml.Node, before, after string) *regexp.Regexp {
	pattern := unicodeEscape.ReplaceAllStringFunc(c.text(source), func(escape string) string {
		if escape == `\\` {
			return escape
		}
		return `\x{` + escape[2:] + `}`
	})
	compiled, err := regexp.Compile(pattern)
	if err == nil {
		compiled, err = regexp.Compile(before + pattern + after)
	}
	if err != nil {
		c.fail(source, "%v. Write it in RE2 syntax, which has no look-around or back-references.", err)
	}
	return compiled
}

func (c *compiler) readFormat(n *node, format *yaml.Node, hasPattern bool) {
	switch n.format = c.text(format); n.format {
	case formatDate:
		n.validFormat = validDate
	case formatTimestamp:
		n.validFormat = validTimestamp
	default:
		const location = "urn:format"
		library := jsonschema.NewCompiler()
		library.AssertFormat()
		_ = library.AddResource(location, map[string]any{"format": n.format}) // a failure shows in Compile
		schema, err := library.Compile(location)
		if unknown := err != nil || schema.Format == nil; unknown && hasPattern {
			n.format = "" // such as zod's starts_with: the pattern says it all
			return
		} else if unknown {
			c.warn(format, "the format %q is unknown, so it is not checked. %s", n.format,
				suggest(n.format, []string{formatDate, formatTimestamp, formatTime, "duration", "email", "uri", "uuid", "hostname", "ipv4", "ipv6"}))
			return
		}
		// pydantic and zod mean a time of day, which needs no offset.
		n.validFormat = func(s string) bool {
			return schema.Format.Validate(s) == nil || n.format == formatTime && schema.Format.Validate(s+"Z") == nil
		}
	}
}

// readRepairs reads the keywords that are ours: what may be repaired, and what must be in the ticket.
func (c *compiler) readRepairs(n *node, s section, at place) {
	if n.typ == typeString && n.enum != nil {
		c.readSpellings(n, s)
	} else if key := cmp.Or(s["aliases"], s["fallback"]); key != nil {
		c.fail(key, "`aliases` and `fallback` need an enum of strings. Put them beside one.")
	}

	for _, sentinel := range items(s["null_if"]) {
		n.nullIf = append(n.nullIf, strings.TrimSpace(c.text(sentinel)))
	}
	if n.nullIf != nil && !n.nullable {
		c.fail(s["null_if"], "`null_if` is set, but the field cannot be null. Add null to its `type`.")
	}

	if c.flag(s["grounded"]) && n.typ != typeArray && n.typ != typeUnion {
		date := n.format == formatDate || n.format == formatTimestamp
		if n.grounds = !date && (n.typ == typeString || n.typ == typeNumber || n.typ == typeInteger); !n.grounds && !at.variant {
			c.fail(s["grounded"], "only text and numbers can be looked for in a ticket. Move `grounded` to such a field.")
		}
	}

	if pattern := s["matches"]; pattern != nil {
		text := n
		if n.typ == typeArray {
			text = n.item
		}
		if text.typ != typeString || text.enum != nil || n.nested() || at.variant {
			c.fail(pattern, "`matches` is for a top-level field of free text, or a list of it. Use `grounded: true` here.")
		}
		if strings.HasPrefix(pattern.Value, "^") {
			c.fail(pattern, "`matches` searches the whole ticket. Remove ^ and $.")
		}
		n.matches = newMatcher(c.regexp(pattern, "(?i:", ")"), c.regexp(pattern, "^(?:", ")$"), pattern.Value)
		n.grounds = true
	}
}

func (c *compiler) readSpellings(n *node, s section) {
	choices := n.choices()
	n.spellings = map[string]string{}
	for _, choice := range choices {
		if _, clash := n.spellings[spelling(choice)]; clash {
			n.spellings[spelling(choice)] = "" // two values differ only in case, so case must be exact
		} else {
			n.spellings[spelling(choice)] = choice
		}
	}
	for _, p := range c.pairs(s["aliases"]) {
		alias, meant := spelling(p.key.Value), c.oneOf(p.value, "a value of the enum", choices)
		if old, taken := n.spellings[alias]; taken && old != meant {
			c.fail(p.key, "the alias %q already means something else. Remove it.", p.key.Value)
		}
		n.spellings[alias] = meant
	}
	n.fallback = c.oneOf(s["fallback"], "a value of the enum", choices)
}
