package faults_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
)

// memory returns a figure of /proc/PID/status, in bytes.
func memory(h *harness.Hub, name string) (bytes uint64) {
	_, rest, _ := strings.Cut(string(harness.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", h.Pid())))), name+":")
	harness.Must(fmt.Sscan(rest, &bytes))
	return bytes << 10
}

// raceFactor is how much more memory a build with the race detector needs.
func raceFactor() uint64 {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 10
	}
	return 1
}

// capMemory has the kernel refuse hubd more than 256 MiB beyond what it has. A Go program dies of that.
func capMemory(t *testing.T, h *harness.Hub) {
	limit := memory(h, "VmData") + raceFactor()*256<<20
	check(t, unix.Prlimit(h.Pid(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}, nil))
}

// post returns the status and the body of the answer to a request that is written by hand.
// The answer is read while the request is still being sent, so that may be endless.
func post(t *testing.T, address, path, key, headers string, body io.Reader) string {
	conn := dial(t, address)
	defer conn.Close()
	go func() {
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%s", path, harness.Key(key), headers)
		_, _ = io.Copy(conn, body) // the hub stops reading
	}()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // the hub may reset the connection after it
	return response.Status + " " + string(text)
}

// An endless input cannot be read to its end, so its refusal is quick on any machine.
func TestEndlessRequestsAreRefused(t *testing.T) {
	t.Parallel()
	h, _ := start(t)
	capMemory(t, h)
	for _, site := range []struct{ name, path, key string }{{"main", "/mcp", workload.Trusted}, {"admin", "/v1/explain", "ana"}} {
		for headers, want := range map[string][]string{
			"Content-Length: 1000000000000\r\n\r\n":            {"413", "limit of 8 MiB"},
			"Transfer-Encoding: chunked\r\n\r\nffffffffff\r\n": {"413", "limit of 8 MiB"},
			"X-Padding: ": {"431"},
		} {
			harness.Contains(t, post(t, h.Address(site.name), site.path, site.key, headers, endless('x')), want...)
		}
		harness.Contains(t, post(t, h.Address(site.name), site.path, "nobody", "Content-Length: 1000000000000\r\n\r\n", endless('x')), "401")
	}
	h.Connect("main", workload.Trusted).Call("up_write", nil).OK(t)
}

func TestInputsPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	up.Add("flood", true, func(context.Context, string) string { return strings.Repeat("x", 40<<20) })
	h := harness.Start(t, strings.Replace(workload.Config(up), "{up: all}", "{up: all, hub: [ask]}", 1))
	capMemory(t, h)
	huge := strings.Repeat("x", 7<<20)
	call := func(tool, arguments string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
	}
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	var toolsets []string
	for i := range 5000 {
		toolsets = append(toolsets, fmt.Sprint(i))
	}
	for _, input := range []struct{ query, body, want string }{
		{"", call("up_echo", nested(1<<20)), "10,000"},
		{"", call("up_write", nested(9000)), "limit of 100."},
		{"", strings.Replace(call("up_write", "{}"), "1", `"`+huge+`"`, 1), "at most 1024 bytes"},
		{"", call(huge, "{}"), "Unknown tool"},
		{"", call("hub_wait", `{"job_id":"`+huge+`"}`), "no job"},
		{"", call("hub_page", `{"result_id":"`+huge+`"}`), "no result"},
		{"", call("hub_ask", `{"question":"`+huge+`"}`), "4000 bytes"},
		{"", call("hub_ask", `{"question":"Which?","options":[`+strings.Repeat(`"a",`, 1<<20)+`"a"]}`), "at most 10 options"},
		{"?toolsets=" + strings.Join(toolsets, ","), call("up_write", "{}"), "limit of 64 toolsets"},
		{"", call("up_flood", "{}"), "32 MiB"},
	} {
		answer := post(t, h.Address("main"), "/mcp"+input.query, workload.Trusted, fmt.Sprintf("Content-Length: %d\r\n\r\n", len(input.body)), strings.NewReader(input.body))
		if !strings.Contains(answer, input.want) || len(answer) > 2000 {
			t.Errorf("%.120s got %d bytes, want a short answer with %q: %.500s", input.body, len(answer), input.want, answer)
		}
	}
	job := workload.Request(t, h, nil)
	_, reasonErr := h.Admin.Reject(t.Context(), job.ID, api.Decision{Reason: huge})
	harness.Contains(t, fmt.Sprint(reasonErr), "at most 4000 bytes")
	_, filterErr := h.Admin.Events(t.Context(), api.EventQuery{Filter: api.Filter{Terms: []api.Term{{Field: "client", Values: []string{huge[:50_000]}}}}})
	harness.Contains(t, fmt.Sprint(filterErr), "1024")

	workload.WantWrites(t, up)
	h.Approve(job)
	workload.Outcome(h, job.ID).OK(t)
	t.Logf("resident at the most: %d MiB", memory(h, "VmHWM")>>20)
}
