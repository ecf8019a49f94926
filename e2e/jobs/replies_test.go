package jobs_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
)

// hubSecret is known only by its value, so no masker knows a part of it.
const hubSecret = "qzv" + "hjwxkbrmtnpldgfscyqzvhjwxkbrmtnpldgfscyqzvhjwxkbrmtnpldgfscyaeiou"

// startWithSecret starts a hub whose upstream has hubSecret as its token.
func startWithSecret(t *testing.T, up *harness.Upstream, upstream, more string) *harness.Hub {
	t.Parallel()
	h := harness.New(t, limitedConfig(up, ", token_file: token"+upstream, ", trusted: true, max_result: 4KiB")+more)
	h.WriteFile("token", hubSecret)
	h.Start()
	return h
}

func wantOffRecord(t *testing.T, h *harness.Hub, secret string) {
	t.Helper()
	h.Connect("main", "other").Call("hub_jobs", nil)
	h.Event("type:call client:other tool:hub_jobs")
	if record := string(harness.Must(json.Marshal([]any{h.Events(""), h.Jobs()}))) + h.Log(); strings.Contains(record, secret) {
		at := strings.Index(record, secret)
		t.Errorf("the record holds the secret, after %s", record[max(0, at-200):at])
	}
}

func TestRefusalsCutNoSecretBeforeMasking(t *testing.T) {
	h := startWithSecret(t, harness.NewUpstream(t), "", `rules: [{when: 'mcp.tool.name == "echo" && {"a": true}[args.key]', then: allow}]`)
	agent := h.Connect("main", "agent")
	for tool, arguments := range map[string]args{
		"hub_wait": {"job_id": hubSecret},
		"hub_page": {"result_id": hubSecret},
		"up_echo":  {"key": strings.Repeat("x ", 75) + hubSecret},
	} {
		if text := agent.Call(tool, arguments).Fails(t).Text(); strings.Contains(text, hubSecret[:20]) {
			t.Errorf("%s answers %s", tool, text)
		}
	}
	wantOffRecord(t, h, hubSecret[:20])
}

func addFailing(up *harness.Upstream, name string, read bool, message string) {
	tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: read}}
	up.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: 7, Message: message}
	})
}

func TestMaskFalseSparesOnlyTheReplies(t *testing.T) {
	up := harness.NewUpstream(t)
	addFailing(up, "failing_read", true, "bad token "+hubSecret)
	addFailing(up, "failing_write", false, "bad token "+hubSecret)
	h := startWithSecret(t, up, ", mask: false", "")
	agent := h.Connect("main", "agent")
	for _, tool := range []string{"up_echo", "up_write"} {
		first := agent.Call(tool, args{"a": hubSecret, "b": strings.Repeat("x ", 3000), "c": hubSecret}).OK(t, hubSecret)
		id := cutNote.FindStringSubmatch(first.Text())[1]
		agent.Call("hub_page", args{"result_id": id, "offset": 9}).OK(t, hubSecret[3:])
		if whole := harness.Must(h.Admin.Result(t.Context(), id)); strings.Contains(fmt.Sprint(whole), hubSecret[20:40]) {
			t.Errorf("the operator is shown the secret in the result of %s", tool)
		}
	}
	agent.Call("hub_wait", args{"job_id": h.Jobs()[0].ID}).OK(t, hubSecret)
	for _, tool := range []string{"up_failing_read", "up_failing_write"} {
		harness.Contains(t, fmt.Sprint(agent.Try(t.Context(), tool, nil).Err), hubSecret)
	}
	agent.Call("hub_wait", args{"job_id": h.Jobs()[0].ID}).Fails(t, hubSecret)
	wantOffRecord(t, h, hubSecret[20:40])
}

func TestLongErrorIsCut(t *testing.T) {
	up := harness.NewUpstream(t)
	addFailing(up, "failing_read", true, numberedLines())
	addFailing(up, "failing_write", false, numberedLines())
	agent := startWithSecret(t, up, "", "").Connect("main", "agent")
	for _, tool := range []string{"up_failing_read", "up_failing_write"} {
		message := fmt.Sprint(agent.Try(t.Context(), tool, nil).Err)
		if len(message) > 5<<10 {
			t.Fatalf("the error of %s has %d bytes", tool, len(message))
		}
		agent.Call("hub_page", args{"result_id": cutNote.FindStringSubmatch(message)[1], "grep": " 19999 "}).OK(t, "línea 19999")
	}
}

func TestUnknownResultIsNotFound(t *testing.T) {
	h, _ := start(t, "")
	_, err := h.Admin.Result(t.Context(), "r-none")
	wantProblem(t, err, http.StatusNotFound, "kept for a day")
}

func TestOptionsMustDifferOnceMasked(t *testing.T) {
	h, _ := start(t, "")
	agent := h.Connect("main", "hasty")
	agent.Call("hub_ask", args{"question": "Which?", "options": []string{"password=" + "h7Gk2pQ9xw", "password=" + "Zr4mN8vB1c"}}).Fails(t, "look the same")
	if len(h.Jobs(api.Pending)) > 0 {
		t.Error("the operator is asked")
	}
}

func TestClientsSeeOnlyTheirOwnJobs(t *testing.T) {
	h, _ := start(t, "")
	id := ticket(t, h.Connect("main", "hasty"), "up_write", args{"n": 1})
	other := h.Connect("main", "patient")
	other.Call("hub_wait", args{"job_id": id}).Fails(t, "no job")
	other.Call("hub_cancel", args{"job_id": id}).Fails(t, "no job")
	other.Call("hub_jobs", nil).OK(t, "0 jobs")
	h.Await(id, api.Pending)
}
