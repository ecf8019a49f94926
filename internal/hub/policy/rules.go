// Package policy compiles and evaluates the config's rules. It only gives verdicts
// on tools that a client already has, so no rule can widen access.
package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/config"
)

// Verdict is what happens to a call.
type Verdict string

// The verdicts. A call that no rule matches has none.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// costLimit stops a rule that loops over huge arguments; the rule then denies.
const costLimit = 1_000_000

// Rules are the compiled rules, in their order.
type Rules struct{ rules []*rule }

type rule struct {
	config.Rule

	number  int
	program cel.Program
	// partial evaluates with the arguments unknown.
	partial cel.Program
	// keys are the object keys that the condition names.
	keys []string
}

// Compile checks every rule. An error names the rule's line.
func Compile(cfg *config.Config) (*Rules, error) {
	rules := &Rules{}
	if len(cfg.Rules) == 0 {
		return rules, nil
	}
	env, err := cel.NewEnv(
		cel.Variable("client", cel.StringType), cel.Variable("route", cel.StringType),
		cel.Variable("mcp.tool.target", cel.StringType), cel.Variable("mcp.tool.name", cel.StringType),
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ASTValidators(cel.ValidateRegexLiterals()), ext.Strings(),
	)
	if err != nil {
		return nil, err
	}
	for i, written := range cfg.Rules {
		compiled := &rule{Rule: written, number: i + 1}
		if err := compiled.compile(env); err != nil {
			return nil, fmt.Errorf("%s: rules: rule %d: %w\nA rule can use client, route, mcp.tool.target, mcp.tool.name and args",
				cfg.Locate("rules", strconv.Itoa(i), "when"), i+1, err)
		}
		rules.rules = append(rules.rules, compiled)
	}
	return rules, nil
}

func (r *rule) compile(env *cel.Env) (err error) {
	tree, issues := env.Compile(r.When)
	if issues.Err() != nil {
		return issues.Err()
	}
	if kind := tree.OutputType(); kind != cel.BoolType && kind != cel.DynType {
		return fmt.Errorf("`when` gives a %s, not true or false", kind)
	}
	ast.PreOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(r.noteKeys))
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	// Counting the cost doubles it, and without a loop it grows no faster than the arguments.
	if len(ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), ast.KindMatcher(ast.ComprehensionKind))) > 0 {
		options = append(options, cel.CostLimit(costLimit))
	}
	if r.program, err = env.Program(tree, options...); err != nil {
		return err
	}
	r.partial, err = env.Program(tree, cel.EvalOptions(cel.OptPartialEval))
	return err
}

func (r *rule) noteKeys(expr ast.Expr) {
	switch expr.Kind() {
	case ast.SelectKind:
		r.keys = append(r.keys, expr.AsSelect().FieldName())
	case ast.ComprehensionKind: // a loop over an object compares its keys
		ast.PreOrderVisit(expr, ast.NewExprVisitor(r.noteLiteral))
	case ast.CallKind:
		if call := expr.AsCall(); slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect, operators.In}, call.FunctionName()) {
			for _, operand := range call.Args() {
				r.noteLiteral(operand)
			}
		}
	default:
	}
}

func (r *rule) noteLiteral(expr ast.Expr) {
	if key, ok := expr.AsLiteral().(types.String); ok {
		r.keys = append(r.keys, string(key))
	}
}

func (r *rule) String() string { return fmt.Sprintf("rule %d (%s)", r.number, r.When) }

// Subject is all that a rule knows of a call besides its arguments.
type Subject struct{ Client, Route, Target, Name string }

// variables are a call's arguments, over its subject's variables.
type variables struct {
	subject map[string]any
	args    any
}

func (v *variables) Parent() cel.Activation { return nil }

func (v *variables) ResolveName(name string) (any, bool) {
	if name == "args" {
		return v.args, true
	}
	value, ok := v.subject[name]
	return value, ok
}

// Applicable are the rules that can match one client's calls of one tool.
type Applicable struct {
	subject map[string]any
	// open need the arguments. If none of them matches, fallback does, unless it is nil.
	open     []*rule
	fallback *rule
}

// For evaluates all that does not depend on the arguments, once, so that most calls run no rule at all.
func (r *Rules) For(subject Subject) Applicable {
	applicable := Applicable{subject: map[string]any{
		"client": types.String(subject.Client), "route": types.String(subject.Route),
		"mcp.tool.target": types.String(subject.Target), "mcp.tool.name": types.String(subject.Name),
	}}
	for _, rule := range r.rules {
		known, _ := cel.PartialVars(applicable.subject, cel.AttributePattern("args")) // a map is always accepted
		switch value, _, _ := rule.partial.Eval(known); value {
		case types.False:
		case types.True:
			applicable.fallback = rule
			return applicable
		default:
			applicable.open = append(applicable.open, rule)
		}
	}
	return applicable
}

// ReadsArguments reports whether the verdict depends on the arguments.
func (a *Applicable) ReadsArguments() bool { return len(a.open) > 0 }

// MayAsk reports whether some arguments would make a call wait for a human.
func (a *Applicable) MayAsk() bool {
	asks := func(r *rule) bool { return r != nil && Verdict(r.Then) == Ask }
	return asks(a.fallback) || slices.ContainsFunc(a.open, asks)
}

// Decide returns the first matching rule's verdict and names that rule, or returns "" when none matches.
// A rule that fails, or cannot read the arguments in only one way, denies.
func (a *Applicable) Decide(arguments jsontext.Value) (verdict Verdict, why string) {
	if len(a.open) > 0 {
		args, err := decodeArguments(arguments, a.open)
		if err != nil {
			return Deny, fmt.Sprintf("%v, which cannot read the arguments: %v", a.open[0], err)
		}
		for _, rule := range a.open {
			value, _, err := rule.program.Eval(&variables{a.subject, args})
			if err == nil && value.Type() != types.BoolType {
				err = errors.New("it gave neither true nor false")
			}
			if err != nil {
				return Deny, fmt.Sprintf("%v, which failed: %v", rule, err)
			}
			if value == types.True {
				return Verdict(rule.Then), rule.String()
			}
		}
	}
	if a.fallback != nil {
		return Verdict(a.fallback.Then), a.fallback.String()
	}
	return "", ""
}
