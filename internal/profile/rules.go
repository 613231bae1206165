package profile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"go.yaml.in/yaml/v3"

	"ticketsift/internal/ticket"
)

const (
	// textVariable gives rules the ticket's text, unless a field has that name.
	textVariable = "ticket"
	// maxRuleCost stops a rule that loops, in CEL's units of roughly one operation.
	maxRuleCost  = 100_000
	maxRuleChars = 2000

	actionReview    = "review"
	actionRetryOnce = "retry_once"
)

// rule is a CEL condition that an answer must meet.
type rule struct {
	program        cel.Program
	variables      map[string]int // the position of each field that it reads
	reads          []int
	field, message string
	retry          bool
}

// applyRules notes each broken rule, and reports whether one is due its re-ask.
func (c *Case) applyRules(k *checker, answer *value) (again bool) {
	if len(c.profile.rules) == 0 {
		return false
	}
	scope := &scope{fields: answer.items, text: c.ticket.Text}
	for i := range c.profile.rules {
		r := &c.profile.rules[i]
		if slices.ContainsFunc(r.reads, func(at int) bool { return answer.items[at].spoiled }) {
			continue // that field has its own error
		}
		scope.rule = r
		result, _, err := r.program.Eval(scope)
		finding := ticket.Finding{Layer: ticket.LayerRules, Field: r.field, Message: r.message}
		earlier, breached := c.breaches[r]
		switch {
		case err != nil: // its text may quote a value
			finding.Message = "a rule met a null or ran too long, so this is unchecked: " + r.message
		case result != types.True && r.retry:
			c.feedback = append(c.feedback, finding)
			if !breached {
				if c.breaches == nil {
					c.breaches = map[*rule]value{}
				}
				c.breaches[r], again = *answer, true
			}
		case result != types.True:
		case breached && r.dodged(&earlier, answer):
			finding.Message += "; the next answer changed the rule's other fields instead"
		default:
			continue
		}
		k.errors = append(k.errors, finding)
	}
	return again
}

func (r *rule) dodged(before, after *value) bool {
	return slices.ContainsFunc(r.reads, func(at int) bool {
		return after.items[at].key != r.field && !before.items[at].equal(&after.items[at])
	})
}

// scope hands a rule its variables, converting only those that it reads.
type scope struct {
	rule   *rule
	fields []value
	text   string
}

func (s *scope) Parent() cel.Activation { return nil }

func (s *scope) ResolveName(name string) (any, bool) {
	if at, ok := s.rule.variables[name]; ok {
		return s.fields[at].cel(), true
	}
	return types.String(s.text), name == textVariable
}

func (v *value) cel() ref.Val {
	switch v.typ {
	case typeBoolean:
		return types.Bool(v.text == "true")
	case typeNumber:
		if v.node.typ == typeInteger {
			whole, _ := strconv.ParseInt(v.text, 10, 64) // checked with its shape
			return types.Int(whole)
		}
		return types.Double(v.float())
	case typeString:
		if v.node != nil && (v.node.format == formatDate || v.node.format == formatTimestamp) {
			t, _ := parseTime(v.text, time.UTC) // checked with its bounds
			return types.Timestamp{Time: t}
		}
		return types.String(v.text)
	case typeArray:
		list := make([]ref.Val, len(v.items))
		for i := range v.items {
			list[i] = v.items[i].cel()
		}
		return types.NewRefValList(types.DefaultTypeAdapter, list)
	case typeObject:
		members := make(map[ref.Val]ref.Val, len(v.items))
		for i := range v.items {
			members[types.String(v.items[i].key)] = v.items[i].cel()
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, members)
	default:
		return types.NullValue
	}
}

func (n *node) celType() *cel.Type {
	scalar, ok := map[Kind]*cel.Type{
		KindText: cel.StringType, KindInteger: cel.IntType, KindNumber: cel.DoubleType, KindBoolean: cel.BoolType,
	}[n.kind()]
	switch {
	case ok && n.nullable:
		return cel.NullableType(scalar)
	case ok:
		return scalar
	case n.kind() == KindDate || n.kind() == KindTimestamp:
		return cel.TimestampType
	case n.typ == typeArray && !n.nullable:
		return cel.ListType(n.item.celType())
	}
	return cel.DynType
}

func (l *loader) readRules(n *yaml.Node) {
	p := l.profile
	for _, item := range items(n) {
		s := l.section(item, "check", "message", "field", "action")
		r := rule{
			field: l.oneOf(s["field"], "a field", p.root.names()),
			retry: l.oneOf(s["action"], "an action", []string{actionReview, actionRetryOnce}) == actionRetryOnce,
		}
		if isNull(s["check"]) {
			l.fail(item, "the rule has no `check`. Write a CEL condition that a good answer meets, in quotes.")
			continue
		}
		r.message = cmp.Or(strings.TrimSpace(l.text(s["message"])), "must meet "+s["check"].Value)
		if !l.compileRule(&r, s["check"]) {
			continue
		}
		if s["field"] == nil && len(r.reads) == 1 {
			r.field = p.Fields[r.reads[0]].Name
		}
		if r.retry && !slices.ContainsFunc(r.reads, func(at int) bool { return p.Fields[at].Name == r.field }) {
			l.fail(item, "a re-ask may change only one of the fields that the rule reads. Name it with `field:`.")
		}
		p.rules = append(p.rules, r)
	}
}

func (l *loader) compileRule(r *rule, source *yaml.Node) bool {
	p := l.profile
	refuse := func(reason string) bool {
		l.fail(source, "the rule does not compile: %s. Write a CEL condition over the fields %s.",
			reason, strings.Join(p.root.names(), ", "))
		return false
	}
	if strings.HasPrefix(source.Tag, "!") && !strings.HasPrefix(source.Tag, "!!") {
		l.fail(source, "YAML reads a leading ! as a tag. Put the rule in quotes.")
		return false
	}
	env, err := cel.NewEnv(cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxRuleChars),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateDurationLiterals()))
	if err != nil {
		return refuse(err.Error())
	}
	parsed, issues := env.Parse(l.text(source))
	if issues.Err() != nil {
		return refuse(issues.Errors()[0].Message)
	}
	declarations, loops := l.inspectRule(r, parsed, source)
	if env, err = env.Extend(declarations...); err != nil {
		return refuse(err.Error())
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return refuse(strings.TrimSuffix(issues.Errors()[0].Message, " (in container '')"))
	}
	if result := checked.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return refuse("it gives " + result.String() + " where true or false is needed")
	}
	// Counting costs slows a rule severalfold, and one without a loop is bounded by its length.
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	if loops {
		options = append(options, cel.CostLimit(maxRuleCost))
	}
	if r.program, err = env.Program(checked, options...); err != nil {
		return refuse(err.Error())
	}
	return true
}

// inspectRule declares the variables that a rule reads: fields, by name or by column.
// It also catches slips that would compile.
func (l *loader) inspectRule(r *rule, parsed *cel.Ast, source *yaml.Node) (declarations []cel.EnvOption, loops bool) {
	p := l.profile
	r.variables = map[string]int{}
	ast.PostOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.ComprehensionKind:
			loops = true
		case ast.CallKind:
			l.checkChoices(r, e.AsCall(), source)
		case ast.IdentKind:
			name := e.AsIdent()
			at := p.root.find(name, 0)
			if at < 0 {
				at = slices.IndexFunc(p.Fields, func(f Field) bool { return f.Column == name })
			}
			if _, known := r.variables[name]; at < 0 || known {
				return
			}
			field := p.root.props[at]
			r.variables[name], r.reads = at, append(r.reads, at)
			declarations = append(declarations, cel.Variable(name, field.celType()))
			if field.nullable && field.enum == nil && !strings.Contains(source.Value, "null") {
				l.warn(source, "%s can be null, and a rule that fails on a null sends the ticket to a person. Begin it with `%s == null ||`.", name, name)
			}
		default:
		}
	}))
	if _, shadowed := r.variables[textVariable]; !shadowed {
		declarations = append(declarations, cel.Variable(textVariable, cel.StringType))
	}
	return declarations, loops
}

// checkChoices refuses to compare an enum field with a value that it can never have.
func (l *loader) checkChoices(r *rule, call ast.CallExpr, source *yaml.Node) {
	if !slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In}, call.FunctionName()) {
		return
	}
	left, right := call.Args()[0], call.Args()[1]
	if left.Kind() != ast.IdentKind {
		left, right = right, left
	}
	at, ok := r.variables[left.AsIdent()]
	if !ok || l.profile.Fields[at].Enum == nil {
		return
	}
	field, literals := l.profile.Fields[at], []ast.Expr{right}
	if right.Kind() == ast.ListKind {
		literals = right.AsList().Elements()
	}
	for _, literal := range literals {
		if text, ok := literal.AsLiteral().(types.String); ok && !slices.Contains(field.Enum, string(text)) {
			l.fail(source, "%q is not a value of %s. %s", string(text), field.Name, suggest(string(text), field.Enum))
		}
	}
}
