package importer_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"hubd/internal/hub/config"
	"hubd/internal/hub/policy"
)

// reaches reports whether a client of the route "main" has a tool that no rule denies.
func reaches(t *testing.T, cfg *config.Config, client, upstream, tool string) bool {
	t.Helper()
	rules, err := policy.Compile(cfg)
	if err != nil {
		t.Fatal(err)
	}
	route := cfg.Routes["main"]
	for _, expose := range []map[string]config.Expose{route.Expose, route.Clients[client].Expose} {
		if expose != nil && !expose[upstream].All && !expose[upstream].Tools.Match(tool) {
			return false
		}
	}
	applicable := rules.For(policy.Subject{Client: client, Route: "main", Target: upstream, Name: tool})
	verdict, _ := applicable.Decide([]byte("{}"))
	return verdict != policy.Deny
}

type sourceRule struct{ effect, when string }

// gatewayAllows evaluates the source's rules with a real CEL engine.
func gatewayAllows(t *testing.T, rules []sourceRule, client, target, tool string) bool {
	t.Helper()
	env, _ := cel.NewEnv()
	key := map[string]string{"client": client}
	if client == "b" {
		key["role"] = "admin"
	}
	variables := map[string]any{
		"apiKey": key, "jwt": map[string]string{"sub": client},
		"mcp": map[string]any{"tool": map[string]string{"target": target, "name": tool}},
	}
	anyAllow, allowed := false, false
	for _, rule := range rules {
		parsed, issues := env.Parse(rule.when)
		program, err := env.Program(parsed)
		if err != nil {
			t.Fatal(issues, err)
		}
		value, _, _ := program.Eval(variables)
		holds := value == types.True
		if rule.effect == "allow" {
			anyAllow, allowed = true, allowed || holds
		} else if holds == (rule.effect == "deny") {
			return false
		}
	}
	return allowed || !anyAllow
}

func randomCondition(random *rand.Rand, atoms []string, depth int) string {
	switch choice := random.IntN(5); {
	case depth == 0 || choice < 2:
		return atoms[random.IntN(len(atoms))]
	case choice == 2:
		return "!(" + randomCondition(random, atoms, depth-1) + ")"
	default:
		return "(" + randomCondition(random, atoms, depth-1) + []string{" && ", " || "}[choice-3] + randomCondition(random, atoms, depth-1) + ")"
	}
}

func TestRulesNeverWidenAccess(t *testing.T) {
	plain := []string{
		`mcp.tool.target == "x"`, `mcp.tool.target != "y"`, `"get_a" == mcp.tool.name`, `mcp.tool.name in ["get_b", "delete_a"]`,
		`mcp.tool.name != "other"`, `apiKey.client == "a"`, `true`,
	}
	hard := append([]string{
		`mcp.tool.name.startsWith("get_")`, `mcp.tool.name.startsWith("get_a")`, `mcp.tool.name.startsWith("del")`, `mcp.tool.name.endsWith("_a")`,
		`mcp.tool.name.contains("et")`, `apiKey.role == "admin"`, `jwt.sub == "a"`, `mcp.prompt.name == "p"`, `mcp.tool.name == "get_*"`,
	}, plain...)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 200 {
		// Rules over whole names must also lose nothing.
		exact, atoms := round%3 == 0, hard
		if exact {
			atoms = plain
		}
		var rules []sourceRule
		var written []string
		for range 1 + random.IntN(3) {
			rule := sourceRule{[]string{"allow", "allow", "deny", "require"}[random.IntN(4)], randomCondition(random, atoms, 2)}
			rules, written = append(rules, rule), append(written, fmt.Sprintf("{%s: '%s'}", rule.effect, rule.when))
		}
		result := convert(t, "config.yaml", gateway(keys+"mcpAuthorization: {rules: ["+strings.Join(written, ", ")+"]}",
			oneTarget+`, {name: y, mcp: {host: "http://127.0.0.1:8002/mcp"}}`))
		for _, tool := range []string{"get_a", "get_ab", "get_b", "get_c", "delete_a", "delete_b", "set_a", "other", "unnamed"} {
			client, target := []string{"a", "b"}[random.IntN(2)], []string{"x", "y"}[random.IntN(2)]
			before, after := gatewayAllows(t, rules, client, target, tool), reaches(t, result.Config, client, target, tool)
			if after && !before || exact && after != before {
				t.Fatalf("%s calling %s of %s: before %v, after %v\n%v\n%s", client, tool, target, before, after, written, result.YAML)
			}
		}
	}
}

func TestCommonRules(t *testing.T) {
	for rules, want := range map[string]string{
		`'mcp.tool.name.startsWith("get_")', {deny: 'mcp.tool.name == "get_env"'}`: "a, b on route main (:4000)\n    before  get_* but not get_env\n    after   get_* but not get_env\n",
		`{deny: 'mcp.tool.name.startsWith("delete")'}`:                             "after   * but not delete*\n",
		`'apiKey.role == "admin"', 'mcp.tool.name == "echo"'`:                      "after   echo\n  b on route main (:4000)\n    before  *\n",
		`'jwt.sub == "me"', 'mcp.tool.name == "echo"'`:                             "before  echo, or as the policies in the notes decided\n    after   echo\n",
	} {
		if report := convert(t, "config.yaml", gateway(keys+"mcpAuthorization: {rules: ["+rules+"]}", oneTarget)).Report; !strings.Contains(report, want) {
			t.Errorf("%s: want\n%s\nin\n%s", rules, want, report)
		}
	}
}
