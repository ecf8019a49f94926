package policy_test

import (
	"strings"
	"testing"

	"hubd/internal/hub/config"
	"hubd/internal/hub/policy"
)

func TestARuleIsNotDodged(t *testing.T) {
	many := `{"list":[0` + strings.Repeat(",0", 2000) + `]}`
	for _, test := range []struct{ when, arguments, why string }{
		{`args.id == 9007199254740993`, `{"id":9007199254740993}`, "rule 1"},
		{`args.n > 5`, `{"n":1e1}`, "rule 1"},
		{`args.name == "db"`, `{"n\u0061me":"\u0064b"}`, "rule 1"},
		{`args.name == "db"`, `{}`, "no such key"},
		{`args.force`, `{"force":"yes"}`, "neither true nor false"},
		{`has(args.force)`, `{"FORCE":true}`, "only by case"},
		{`"force" in args`, `{"Force":true}`, "only by case"},
		{`args.?force.orValue(false)`, `{"Force":true}`, "only by case"},
		{`args[?"force"].orValue(false)`, `{"Force":true}`, "only by case"},
		{`has(args.options.force)`, `{"options":{"Force":true}}`, "only by case"},
		{`args.exists(key, key == "force")`, `{"Force":true}`, "only by case"},
		{`args.exists(key, key in ["force", "purge"])`, `{"Purge":true}`, "only by case"},
		{`args.list.exists(a, args.list.exists(b, a != b))`, many, "cost limit"},
	} {
		if verdict, why := decide(t, test.when, test.arguments); verdict != policy.Deny || !strings.Contains(why, test.why) {
			t.Errorf("%s on %.50s gives %q: %s", test.when, test.arguments, verdict, why)
		}
	}
}

func TestARuleLeavesOtherCallsAlone(t *testing.T) {
	for _, test := range [][2]string{
		{`args.id == 9007199254740993`, `{"id":9007199254740992}`},
		{`mcp.tool.name == "other" && args.name == "db"`, `{"Name":1,"name":2}`},
		{`args.name == "db" && mcp.tool.name == "other"`, `{}`},
		{`mcp.tool.name == "write" && has(args.force)`, `{"Name":"x","Tool":"y","Write":true}`},
		{`args.kind == "secret"`, `{"kind":"list","Secret":1}`},
	} {
		if verdict, why := decide(t, test[0], test[1]); verdict != "" {
			t.Errorf("%s on %s gives %q: %s", test[0], test[1], verdict, why)
		}
	}
}

func decide(t *testing.T, when, arguments string) (verdict policy.Verdict, why string) {
	t.Helper()
	rules, err := policy.Compile(&config.Config{Rules: []config.Rule{{When: when, Then: "deny"}}})
	if err != nil {
		t.Fatal(err)
	}
	applicable := rules.For(policy.Subject{Client: "agent", Route: "main", Target: "up", Name: "write"})
	return applicable.Decide([]byte(arguments))
}
