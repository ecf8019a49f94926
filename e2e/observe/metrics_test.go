package observe_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hubd/e2e/harness"
	"hubd/internal/testenv"
)

const packaging = "../../packaging/"

// promtool runs Prometheus's own checker in the folder of the alert rules.
func promtool(t *testing.T, input string, arguments ...string) {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, "promtool"), arguments...)
	cmd.Dir, cmd.Stdin = packaging+"prometheus", strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", arguments, err, output)
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", "alerts.yml")
	promtool(t, "", "test", "rules", "alerts_test.yml")
}

func TestDashboardQueriesParse(t *testing.T) {
	t.Parallel()
	dashboard := decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, harness.Must(os.ReadFile(packaging+"grafana/hubd.json")))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: query_%d_%d, expr: %q}\n", i, j, regexp.MustCompile(`\$__\w+`).ReplaceAllString(target.Expr, "5m"))
		}
	}
	harness.Contains(t, rules, "hubd_calls_total")
	promtool(t, rules, "check", "rules", "/dev/stdin")
}

func TestMetricsAndActionLog(t *testing.T) {
	t.Parallel()
	up, hook := harness.NewUpstream(t), newSink(t)
	up.AddTool(&mcp.Tool{Name: "break", InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, errors.New("it broke")
		})
	h := harness.Start(t, config(up, "notify: [{webhook: "+hook.URL+"}]\nrules: [{when: 'has(args.force)', then: deny}]"))
	trusted, hasty := h.Connect("main", "trusted"), h.Connect("main", "hasty")
	harness.Contains(t, scrape(t, h), `hubd_actions_total{result="failed"} 0`)

	for n := range 20 {
		trusted.Try(t.Context(), fmt.Sprint("invented_", n), nil)
	}
	trusted.Try(t.Context(), "up_break", nil)
	trusted.Call("up_write", nil).OK(t)
	trusted.Call("up_write", args{"force": true}).Fails(t)
	rejected := ask(h, hasty, "up_write", args{"n": 1})
	h.Run("reject", rejected.ID, "--reason", "no").OK(t)
	hasty.Call("hub_wait", args{"job_id": rejected.ID}).Fails(t)
	ask(h, hasty, "up_write", args{"n": 2})
	trusted.Call("up_echo", nil).OK(t)
	h.Event("tool:up_echo")

	metrics := scrape(t, h)
	harness.Contains(t, metrics, `hubd_calls_total{outcome="ok",tool="up_echo",upstream="up"} 1`,
		`hubd_calls_total{outcome="refused",tool="(unknown)",upstream="(unknown)"} 20`,
		`hubd_client_calls_total{client="hasty",outcome="ticket",route="main"} 2`, `hubd_call_duration_seconds_count{kind="read",upstream="up"} 1`,
		`hubd_actions_total{result="done"} 1`, `hubd_actions_total{result="refused"} 2`, `hubd_actions_total{result="failed"} 1`,
		"hubd_pending_requests 1", `hubd_upstream_up{upstream="up"} 1`, "hubd_journal_failing 0", "hubd_approval_wait_seconds_count 1")
	if strings.Contains(metrics, "invented") {
		t.Error("a name that the client made up became a label")
	}
	promtool(t, metrics, "check", "metrics")
	for _, file := range []string{"prometheus/alerts.yml", "grafana/hubd.json"} {
		for _, name := range regexp.MustCompile(`hubd_\w+`).FindAllString(string(harness.Must(os.ReadFile(packaging+file))), -1) {
			// The first wrong key starts that series.
			if !regexp.MustCompile(`(?m)^`+name+`[ {]`).MatchString(metrics) && name != "hubd_refusals_total" {
				t.Errorf("%s uses %s, which the hub does not serve", file, name)
			}
		}
	}

	h.Stop()
	var actions []string
	for line := range strings.Lines(h.Log()) {
		if entry := decode[struct{ Msg, Result, Client, Tool string }](t, []byte(line)); entry.Msg == "action" {
			actions = append(actions, entry.Result+" "+entry.Client+" "+entry.Tool)
		}
	}
	slices.Sort(actions)
	if want := []string{"done trusted up_write", "failed trusted up_break", "refused hasty up_write", "refused trusted up_write"}; !slices.Equal(actions, want) {
		t.Errorf("the log has the actions %q, want %q", actions, want)
	}
}
