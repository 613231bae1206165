package profile

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"ticketsift/internal/ticket"
)

// bounds are a node's limits beyond its shape. They never go on the wire.
type bounds struct {
	min, max, above, below *float64
	multipleOf             *big.Rat
	minLength, maxLength   int // in characters; a maximum of 0 is none
	minItems, maxItems     int
	unique                 bool
	pattern                *regexp.Regexp
	format                 string
	validFormat            func(string) bool
}

// bound returns v, or null if it is out of bounds.
func (k *checker) bound(n *node, v value) value {
	var fault string
	switch v.typ {
	case typeNumber:
		fault = n.numberFault(&v)
	case typeArray:
		fault = n.listFault(&v)
	case typeString:
		if fault = n.textFault(v.text); fault != "" && (n.pattern != nil || n.format != "") {
			if narrow := plain(v.text); n.textFault(narrow) == "" {
				k.repair("dropped outer spaces and narrowed full-width characters")
				v.text, fault = narrow, ""
			}
		}
	default:
	}
	if fault != "" {
		return k.reject(ticket.LayerBounds, fault)
	}
	return v
}

func (b *bounds) numberFault(v *value) string {
	f := v.float()
	if b.min != nil && f < *b.min || b.max != nil && f > *b.max ||
		b.above != nil && f <= *b.above || b.below != nil && f >= *b.below {
		return "must be " + b.numberRange()
	}
	if b.multipleOf != nil {
		if exact, _ := new(big.Rat).SetString(v.text); !exact.Quo(exact, b.multipleOf).IsInt() {
			step, _ := b.multipleOf.Float64()
			return "must be a multiple of " + decimal(step)
		}
	}
	return ""
}

func decimal(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

func (b *bounds) numberRange() string {
	var limits []string
	for i, limit := range []*float64{b.min, b.above, b.max, b.below} {
		if limit != nil {
			limits = append(limits, []string{"at least ", "above ", "at most ", "below "}[i]+decimal(*limit))
		}
	}
	return strings.Join(limits, " and ")
}

func (b *bounds) textFault(s string) string {
	switch {
	case b.maxLength > 0 && len(s) > b.maxLength && utf8.RuneCountInString(s) > b.maxLength:
		return fmt.Sprintf("must be at most %d characters", b.maxLength)
	case b.minLength > 0 && !strings.ContainsFunc(s, isVisible):
		return "must not be blank"
	case b.minLength > 1 && utf8.RuneCountInString(s) < b.minLength:
		return fmt.Sprintf("must be at least %d characters", b.minLength)
	case b.validFormat != nil && !b.validFormat(s):
		return "must be a real " + b.formatName()
	case b.pattern != nil && !b.pattern.MatchString(s):
		return "must match " + b.pattern.String()
	}
	return ""
}

func (b *bounds) listFault(v *value) string {
	switch {
	case b.maxItems > 0 && len(v.items) > b.maxItems:
		return fmt.Sprintf("must have at most %d items", b.maxItems)
	case len(v.items) < b.minItems && !v.spoiled:
		return fmt.Sprintf("must have at least %d items", b.minItems)
	case b.unique:
		seen := make(map[string]bool, len(v.items))
		for i := range v.items {
			seen[v.items[i].identity()] = true
		}
		if len(seen) < len(v.items) {
			return "must not repeat an item"
		}
	}
	return ""
}

const (
	formatDate      = "date"
	formatTimestamp = "date-time"
	formatTime      = "time"
)

func (b *bounds) formatName() string {
	switch b.format {
	case formatDate:
		return "date, YYYY-MM-DD"
	case formatTime:
		return "time, hh:mm:ss"
	case formatTimestamp:
		return "time with its offset, YYYY-MM-DDThh:mm:ss+hh:mm"
	}
	return b.format
}

func validDate(s string) bool {
	t, err := time.Parse(time.DateOnly, s)
	return err == nil && t.Year() > 0
}

// timestampForm is RFC 3339 within what Postgres reads: Go's parser alone allows more.
var timestampForm = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-](0\d|1[0-5]):[0-5]\d)$`)

func validTimestamp(s string) bool {
	t, err := time.Parse(time.RFC3339, s)
	return err == nil && t.Year() > 0 && timestampForm.MatchString(s)
}
