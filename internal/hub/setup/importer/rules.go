package importer

import (
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"hubd/internal/hub/api"
)

// outcomes is the set of results that a condition may have. Tools' names are not known here, so
// a condition is judged for a whole class of them, and only what is certain is granted.
type outcomes uint8

const (
	isTrue outcomes = 1 << iota
	isFalse
	isError
	anything = isTrue | isFalse | isError
)

func certainly(truth bool) outcomes {
	if truth {
		return isTrue
	}
	return isFalse
}

func (o outcomes) not() outcomes { return o&isError | o&isTrue<<1 | o&isFalse>>1 }

// and allows for an evaluator that stops at an error on the left, and for one that looks on.
func (o outcomes) and(right outcomes) outcomes {
	result := o & isFalse
	if o&isTrue != 0 {
		result |= right
	}
	if o&isError != 0 {
		result |= isError | right&isFalse
	}
	return result
}

// subject is a class of calls: one key's, to the tools of one target that a name or glob stands for.
// A glob stands for the tools that it matches and no rule names; "" for those that nothing matches.
type subject struct {
	identity
	target, class string
}

type condition func(subject) outcomes

// accessRule is one of agentgateway's mcpAuthorization rules.
type accessRule struct {
	// effect is allow, deny or require.
	effect string
	holds  condition
	// classes are the names and globs that it compares a tool's name with.
	classes []string
	// opaque is set when part of it is not understood.
	opaque bool
}

func (d *draft) readRule(source *value) accessRule {
	rule, expression := accessRule{effect: "allow"}, source
	if entries := source.unread(); len(entries) == 1 {
		rule.effect, expression = entries[0].key, entries[0]
	}
	if !slices.Contains([]string{"allow", "deny", "require"}, rule.effect) || expression.text() == "" {
		rule.effect, expression = "require", source.get("")
	}
	rule.holds = rule.parse(expression.text())
	if rule.opaque {
		d.note(source, "this rule reads more than a tool's target and name and a key's metadata, so clients get only what it certainly allowed")
	}
	return rule
}

func (r *accessRule) parse(expression string) condition {
	env, err := cel.NewEnv()
	if err != nil || strings.Contains(expression, "$") {
		return r.unknown()
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return r.unknown()
	}
	return r.compile(parsed.NativeRep().Expr())
}

func (r *accessRule) unknown() condition {
	r.opaque = true
	return func(subject) outcomes { return anything }
}

func (r *accessRule) compile(expr ast.Expr) condition {
	if expr.Kind() == ast.LiteralKind {
		if truth, ok := expr.AsLiteral().Value().(bool); ok {
			return func(subject) outcomes { return certainly(truth) }
		}
	}
	if expr.Kind() != ast.CallKind {
		return r.unknown()
	}
	call := expr.AsCall()
	args := call.Args()
	switch function := call.FunctionName(); function {
	case operators.LogicalNot:
		return negate(r.compile(args[0]))
	case operators.LogicalAnd:
		return both(r.compile(args[0]), r.compile(args[1]))
	case operators.LogicalOr:
		return negate(both(negate(r.compile(args[0])), negate(r.compile(args[1]))))
	case operators.Equals, operators.NotEquals:
		left, right := args[0], args[1]
		if left.Kind() == ast.LiteralKind {
			left, right = right, left
		}
		if function == operators.NotEquals {
			return negate(r.compare(left, "", right, ""))
		}
		return r.compare(left, "", right, "")
	case operators.In:
		return r.among(args[0], args[1])
	case "startsWith", "endsWith", "contains":
		if call.IsMemberFunction() && len(args) == 1 {
			around := map[string][2]string{"startsWith": {"", "*"}, "endsWith": {"*", ""}, "contains": {"*", "*"}}[function]
			return r.compare(call.Target(), around[0], args[0], around[1])
		}
	}
	return r.unknown()
}

func negate(c condition) condition { return func(s subject) outcomes { return c(s).not() } }

func both(left, right condition) condition {
	return func(s subject) outcomes { return left(s).and(right(s)) }
}

func (r *accessRule) among(variable, choices ast.Expr) condition {
	if choices.Kind() != ast.ListKind {
		return r.unknown()
	}
	var none condition = func(subject) outcomes { return isTrue }
	for _, choice := range choices.AsList().Elements() {
		none = both(none, negate(r.compare(variable, "", choice, "")))
	}
	return negate(none)
}

// compare matches a variable against a string literal, with the given wildcards around it.
func (r *accessRule) compare(variable ast.Expr, before string, literal ast.Expr, after string) condition {
	if literal.Kind() != ast.LiteralKind {
		return r.unknown()
	}
	word, ok := literal.AsLiteral().Value().(string)
	if !ok || word == "" || isGlob(word) {
		return r.unknown()
	}
	glob, name := before+word+after, dottedName(variable)
	key, isMetadata := strings.CutPrefix(name, "apiKey.")
	switch {
	case name == "mcp.tool.target":
		return func(s subject) outcomes { return certainly(api.Glob(glob, s.target)) }
	case name == "mcp.tool.name":
		r.classes = append(r.classes, glob)
		return func(s subject) outcomes { return matchClass(glob, s.class) }
	case isMetadata && key != "key" && !strings.Contains(key, "."):
		return func(s subject) outcomes { return matchMetadata(glob, s.metadata, key) }
	case strings.HasPrefix(name, "mcp.prompt.") || strings.HasPrefix(name, "mcp.resource."):
		r.opaque = true
		return func(subject) outcomes { return isFalse | isError }
	}
	return r.unknown()
}

func matchClass(glob, class string) outcomes {
	switch {
	case class == "" || isGlob(class) && !isGlob(glob):
		return isFalse
	case !isGlob(class) || api.Glob(glob, class):
		return certainly(api.Glob(glob, class))
	}
	// Two prefixes, of which neither continues the other, share no name.
	if glob[0] != '*' && class[0] != '*' && !api.Glob(class, glob) {
		return isFalse
	}
	return isTrue | isFalse
}

func matchMetadata(glob string, metadata map[string]string, key string) outcomes {
	value, ok := metadata[key]
	if !ok {
		return isFalse | isError
	}
	// The file may have held a number, a boolean or a list, which is not this string.
	if _, err := strconv.ParseFloat(value, 64); err == nil || slices.Contains([]string{"", "true", "false"}, value) {
		return anything
	}
	return certainly(api.Glob(glob, value))
}

func dottedName(expr ast.Expr) string {
	switch {
	case expr.Kind() == ast.IdentKind:
		return expr.AsIdent()
	case expr.Kind() == ast.SelectKind && !expr.AsSelect().IsTestOnly():
		return dottedName(expr.AsSelect().Operand()) + "." + expr.AsSelect().FieldName()
	}
	return "?"
}

// allowed is agentgateway's decision, where it is certain: no deny holds, every require does,
// and an allow does if there is any.
func allowed(rules []accessRule, s subject) bool {
	anyAllow, allowHolds := false, false
	for _, rule := range rules {
		switch result := rule.holds(s); {
		case rule.effect == "allow":
			anyAllow, allowHolds = true, allowHolds || result == isTrue
		case rule.effect == "deny" && result&isTrue != 0, rule.effect == "require" && result != isTrue:
			return false
		}
	}
	return allowHolds || !anyAllow
}

// evaluate finds what a key certainly got of a target. Under any rule that is tools only,
// since rules about tools kept prompts and resources out.
func evaluate(rules []accessRule, target string, id identity) grant {
	if len(rules) == 0 {
		return grant{everything: true}
	}
	var classes, granted, refused []string
	for _, rule := range rules {
		classes = append(classes, rule.classes...)
	}
	slices.Sort(classes)
	for _, class := range slices.Compact(classes) {
		if allowed(rules, subject{id, target, class}) {
			granted = append(granted, class)
		} else {
			refused = append(refused, class)
		}
	}
	if allowed(rules, subject{id, target, ""}) {
		return grant{tools: []string{"*"}, except: refused}
	}
	return grant{tools: granted, except: slices.DeleteFunc(refused, func(class string) bool {
		return isGlob(class) || !slices.ContainsFunc(granted, func(glob string) bool { return api.Glob(glob, class) })
	})}
}
