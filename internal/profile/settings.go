package profile

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"ticketsift/internal/ticket"
)

// ownParameters are those that a profile cannot override.
var ownParameters = []string{"model", "messages", "stream", "stream_options", "response_format", "tools", "tool_choice", "n"}

func (l *loader) readRequest(n *yaml.Node) {
	pairs := l.pairs(n)
	for _, p := range pairs {
		switch key := p.key.Value; {
		case slices.Contains(ownParameters, key):
			l.fail(p.key, "ticketsift sets the parameter %q itself. Remove it.", key)
		case key == "max_tokens" || key == "max_completion_tokens":
			l.fail(p.key, "%q here could not grow when a reply is cut off. Set `max_tokens` at the top level.", key)
		}
	}
	if len(pairs) > 0 {
		l.profile.Request = new(l.value(n)).json()
	}
}

func (l *loader) readCategory(category, alwaysReview *yaml.Node) {
	p := l.profile
	enums := p.fieldNames(func(f Field) bool { return f.Stored && f.Enum != nil })
	if p.Category = l.oneOf(category, "a stored enum field", enums); category == nil && slices.Contains(enums, "category") {
		p.Category = "category"
	}
	for _, item := range items(alwaysReview) {
		if p.Category != "" {
			choices := p.Fields[p.root.index[p.Category]].Enum
			p.alwaysReview = append(p.alwaysReview, l.oneOf(item, "a value of "+p.Category, choices))
		} else if category == nil {
			l.fail(alwaysReview, "`always_review` lists values of the category field. Name that field with `category:`.")
		}
	}
}

func (l *loader) readConfidence(n *yaml.Node) {
	p := l.profile
	s := l.section(n, "field", "source", "ok", "review", "spot_check", "token_ok", "token_review")
	share := func(key string, otherwise float64) float64 {
		f := l.number(s[key])
		if f == nil {
			return otherwise
		}
		if *f < 0 || *f > 1 {
			l.fail(s[key], "`%s` is not between 0 and 1. Write 85%% as 0.85.", key)
		}
		return *f
	}
	c := &p.Confidence
	c.Field = l.oneOf(s["field"], "a field of type number", p.fieldNames(func(f Field) bool { return f.Kind == KindNumber }))
	c.Source = cmp.Or(l.oneOf(s["source"], "a source", []string{SourceAuto, SourceTokens, SourceSelf}), SourceAuto)
	c.Review, c.SpotCheck = share("review", 0), share("spot_check", 0)
	c.OK = share("ok", 1)
	c.TokenReview = share("token_review", c.Review)
	c.TokenOK = share("token_ok", max(c.OK, c.TokenReview))
	if c.Review > c.OK || c.TokenReview > c.TokenOK {
		l.fail(n, "the threshold for review is above the one for ok. Swap them.")
	}
	if s["field"] == nil && c.Source == SourceSelf {
		l.fail(s["source"], "the model's own figure needs a field. Name it with `field:`.")
	} else if s["field"] == nil && s["source"] == nil && c.Review > 0 {
		l.warn(n, "with no `field`, the thresholds apply only where the provider gives token probabilities. "+
			"Name a field, or set `source: tokens`.")
	}
	if c.Field != "" {
		// Without these bounds, a percentage would pass every threshold.
		at := p.root.index[c.Field]
		field := p.root.props[at]
		field.min, field.max = cmp.Or(field.min, new(0.0)), cmp.Or(field.max, new(1.0))
		p.Fields[at].Min, p.Fields[at].Max = field.min, field.max
		if *field.min < 0 || *field.max > 1 {
			l.fail(s["field"], "%q may lie outside 0 to 1. Set its `minimum: 0` and `maximum: 1`.", c.Field)
		}
	}
}

var (
	query       = regexp.MustCompile(`(?i)^\s*(select|with)\b`)
	placeholder = regexp.MustCompile(`'[^']*'|\$(\d+)`)
)

func (l *loader) readFacts(n *yaml.Node) {
	p := l.profile
	stored := p.fieldNames(func(f Field) bool { return f.Stored })
	for _, item := range items(n) {
		s := l.section(item, "name", "query", "params", "message", "delay")
		fact := Fact{Name: l.text(s["name"]), Query: strings.TrimSpace(l.text(s["query"]))}
		fact.Message = cmp.Or(l.text(s["message"]), "the fact "+fact.Name+" does not hold")
		if fact.Name == "" || slices.ContainsFunc(p.Facts, func(f Fact) bool { return f.Name == fact.Name }) {
			l.fail(item, "the fact has no `name` of its own. Give it one.")
		}
		for _, param := range items(s["params"]) {
			fact.Params = append(fact.Params, l.oneOf(param, "a stored field", stored))
		}
		highest := 0
		for _, match := range placeholder.FindAllStringSubmatch(fact.Query, -1) {
			number, _ := strconv.Atoi(match[1]) // 0 for a quoted string
			highest = max(highest, number)
		}
		if !query.MatchString(fact.Query) {
			l.fail(cmp.Or(s["query"], item), "the fact has no SELECT as its `query`. Write one that returns a row when the fact holds.")
		} else if highest != len(fact.Params) {
			l.fail(s["query"], "the query takes %d parameters, but `params` names %d. List a field for each of $1, $2 and so on.",
				highest, len(fact.Params))
		}
		if delay := s["delay"]; delay != nil {
			var err error
			if fact.Delay, err = time.ParseDuration(l.text(delay)); err != nil || fact.Delay < 0 {
				l.fail(delay, "%q is not a delay. Write one such as 30s, 10m or 2h.", delay.Value)
			}
		}
		p.Facts = append(p.Facts, fact)
	}
}

// readExamples refuses an example that would teach the model an answer that judging refuses.
func (l *loader) readExamples(n *yaml.Node) (examples []example) {
	p := l.profile
	for _, item := range items(n) {
		s := l.section(item, "text", "answer")
		e := example{text: strings.TrimSpace(l.text(s["text"])), answer: l.value(s["answer"])}
		if e.text == "" || e.answer.typ != typeObject {
			l.fail(item, "the example is incomplete. Give it a `text`, and an `answer` with the fields.")
			continue
		}
		c := p.Open(&ticket.Ticket{Text: e.text})
		if c.Judge(&ticket.Attempt{Reply: string(e.answer.json())}) {
			for _, finding := range c.feedback {
				l.fail(s["answer"], "the example's answer would be refused (%s). Correct it.", finding)
			}
		}
		e.answer = c.kept.data
		examples = append(examples, e)
	}
	return examples
}
