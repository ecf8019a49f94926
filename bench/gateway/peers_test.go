// Package gateway_test measures the real hubd against a baseline and nginx. docs/performance.md has the method.
package gateway_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hubd/e2e/harness"
	"hubd/internal/hub/rawjson"
	"hubd/internal/testenv"
)

const (
	legacy = "2025-06-18"
	modern = "2026-07-28"
	// roleVariable makes this program an upstream or the baseline, since each needs a process of its own.
	roleVariable = "HUBD_BENCH_ROLE"
)

func TestMain(m *testing.M) {
	switch role, args := os.Getenv(roleVariable), os.Args[1:]; role {
	case "http":
		log.Fatal(http.ListenAndServe(args[1], newUpstream(args[0])))
	case "sse":
		log.Fatal(http.ListenAndServe(args[1], newUpstream(args[0]).overSSE()))
	case "stdio":
		newUpstream(args[0]).overStdio()
	case "baseline":
		log.Fatal(serveBaseline(args[0], args[1]))
	default:
		os.Exit(m.Run())
	}
}

// upstream costs next to nothing: it answers from results that are already encoded.
type upstream struct {
	era     string
	results map[string]string
}

func newUpstream(era string) *upstream {
	u := &upstream{era: era, results: map[string]string{
		"initialize": `{"protocolVersion":"` + legacy + `","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}`,
		"tools/list": `{"ttlMs":60000,"cacheScope":"public","tools":` + toolList() + `}`, "ping": `{}`,
	}}
	if era == modern {
		u.results["server/discover"] = `{"resultType":"complete","supportedVersions":["` + modern + `"],"capabilities":{"tools":{}},"ttlMs":60000,"cacheScope":"public"}`
	}
	for name, content := range payloads() {
		u.results["tools/call"+name] = `{"content":` + content + `}`
	}
	return u
}

// answer returns the parts of the response, or nil for a notification.
func (u *upstream) answer(body []byte) []string {
	request, params, _ := rawjson.ParseNested(body, "params")
	id := string(request.Get("id"))
	if id == "" {
		return nil
	}
	if result, ok := u.results[request.Text("method")+params.Text("name")]; ok {
		return []string{`{"jsonrpc":"2.0","id":`, id, `,"result":`, result, `}`}
	}
	return []string{`{"jsonrpc":"2.0","id":`, id, `,"error":{"code":-32601,"message":"unknown"}}`}
}

func write(w io.Writer, parts ...string) {
	for _, part := range parts {
		_, _ = io.WriteString(w, part)
	}
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	parts, length := u.answer(body), 0
	for _, part := range parts {
		length += len(part)
	}
	switch {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case parts == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header()["Content-Type"], w.Header()["Content-Length"] = []string{"application/json"}, []string{strconv.Itoa(length)}
		write(w, parts...)
	}
}

func (u *upstream) overStdio() {
	lines, out := bufio.NewScanner(os.Stdin), bufio.NewWriter(os.Stdout)
	for lines.Buffer(nil, 16<<20); lines.Scan(); _ = out.Flush() {
		if parts := u.answer(lines.Bytes()); parts != nil {
			write(out, append(parts, "\n")...)
		}
	}
}

// overSSE serves one client by the older HTTP+SSE transport.
func (u *upstream) overSSE() http.Handler {
	responses := make(chan []string, 64)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			if parts := u.answer(body); parts != nil {
				responses <- parts
			}
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for write(w, "event: endpoint\ndata: /messages\n\n"); http.NewResponseController(w).Flush() == nil; {
			select {
			case parts := <-responses:
				write(w, append(append([]string{"event: message\ndata: "}, parts...), "\n\n")...)
			case <-r.Context().Done():
				return
			}
		}
	})
}

// serveBaseline is go-sdk's stateless server before its client: JSON replies, pooled connections, no key and no record.
func serveBaseline(upstreamURL, address string) error {
	ctx, self := context.Background(), &mcp.Implementation{Name: "baseline", Version: "1"}
	pooled := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	session, err := mcp.NewClient(self, nil).Connect(ctx, &mcp.StreamableClientTransport{Endpoint: upstreamURL, HTTPClient: pooled, DisableStandaloneSSE: true}, nil)
	if err != nil {
		return err
	}
	server := mcp.NewServer(self, nil)
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		server.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return session.CallTool(ctx, &mcp.CallToolParams{Name: request.Params.Name, Arguments: request.Params.Arguments})
		})
	}
	return http.ListenAndServe(address, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
}

// target is something that takes MCP requests.
type target struct {
	name, address string
	// second, if set, is a replica that takes every other client.
	second string
	// pid is 0 where the CPU time is not one process's.
	pid int
	// key returns the bearer token of the nth client.
	key func(n int) string
}

func startProcess(b *testing.B, name, address string, cmd *exec.Cmd) target {
	var output bytes.Buffer
	cmd.Stderr = &output
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if _ = cmd.Wait(); b.Failed() {
			b.Log(name, output.String())
		}
	})
	testenv.Eventually(b, name, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return target{name: name, address: address, pid: cmd.Process.Pid}
}

func startRole(b *testing.B, role, argument string) target {
	address := harness.FreeAddress()
	cmd := exec.Command(harness.Must(os.Executable()), argument, address)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return startProcess(b, role, address, cmd)
}

func (t target) url() string { return "http://" + t.address + "/mcp" }

func startNginx(b *testing.B, up target) target {
	dir, address := b.TempDir(), harness.FreeAddress()
	var temporary strings.Builder
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		fmt.Fprintf(&temporary, "%s_temp_path %s;", kind, dir)
	}
	config := filepath.Join(dir, "nginx.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, `daemon off; master_process off; pid %s/pid; events {}
http { access_log off; keepalive_requests 100000000; %s
  upstream up { server %s; keepalive 64; keepalive_requests 100000000; }
  server { listen %s; location / {
    proxy_pass http://up; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off; proxy_buffer_size 128k; proxy_buffers 4 128k;
  } } }`, dir, &temporary, up.address, address), 0o600); err != nil {
		b.Fatal(err)
	}
	return startProcess(b, "nginx", address, exec.Command(testenv.Program(b, "nginx"), "-c", config, "-e", "stderr"))
}
