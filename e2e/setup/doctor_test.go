package setup_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"hubd/e2e/harness"
	"hubd/internal/hub/setup/doctor"
	"hubd/internal/testenv"
	"hubd/internal/testenv/issuertest"
)

type findings []doctor.Finding

func diagnose(t *testing.T, h *harness.Hub, timeout string) (findings, harness.Output) {
	t.Helper()
	output := hubd(t, h, "doctor", "--json", "--timeout", timeout)
	var all findings
	for line := range strings.Lines(output.Stdout) {
		var finding doctor.Finding
		if err := json.Unmarshal([]byte(line), &finding); err != nil {
			t.Fatal(err)
		}
		if finding.Status == doctor.Failed && finding.Fix == "" {
			t.Errorf("no fix is given for %v", finding)
		}
		all = append(all, finding)
	}
	return all, output
}

// has checks the finding whose subject holds what.
func (all findings) has(t *testing.T, status doctor.Status, what string, texts ...string) {
	t.Helper()
	i := slices.IndexFunc(all, func(f doctor.Finding) bool { return strings.Contains(f.What, what) })
	if i < 0 || all[i].Status != status {
		t.Fatalf("want %s for %s, got %v", status, what, all)
	}
	harness.Contains(t, all[i].String(), texts...)
}

func server(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	s := httptest.NewServer(handler)
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s.URL
}

func TestDoctorOnASoundConfig(t *testing.T) {
	upstream, issuer := harness.NewUpstream(t), issuertest.Start(t)
	urlFile, keyFile := testenv.StartPostgres(t).NewStore(t)
	receiver := server(t, func(http.ResponseWriter, *http.Request) {})
	h := harness.New(t, harness.StoreSection(urlFile, keyFile)+fmt.Sprintf(`
upstreams: {wiki: {url: %q}}
routes:
  main:
    listen: $listen(main)
    oidc: {issuer: %q, resource: %q, ca_file: %q}
    expose: {wiki: all}
tracing: {endpoint: %[5]q}
notify: [{webhook: %[5]q}]
`, upstream.URL, issuer.URL, issuertest.Audience, issuer.CAFile, receiver))
	all, output := diagnose(t, h, "90s")
	output.OK(t)
	all.has(t, doctor.OK, "upstream wiki", "1 to read, 2 to write")
	for _, what := range []string{"PostgreSQL", "OIDC issuer", "address", "admin socket", "collector", "webhook"} {
		all.has(t, doctor.OK, what)
	}
	if _, err := os.Stat(filepath.Join(h.Dir, "state")); err == nil || len(upstream.Writes()) > 0 {
		t.Error("the doctor changed something")
	}

	h.Start()
	all, output = diagnose(t, h, "90s")
	output.OK(t)
	all.has(t, doctor.OK, "is running", "hubtui --hub unix://"+h.Socket)
}

func TestDoctorNamesEachFault(t *testing.T) {
	testenv.Program(t, "ansible-playbook")
	const secret = "planted-upstream-token"
	taken := harness.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	rude := server(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "\x1b[2Jwho is "+r.Header.Get("Authorization"), http.StatusInternalServerError)
	})
	h := harness.New(t, strings.NewReplacer("DOWN", "http://"+harness.FreeAddress(), "TAKEN", taken.Addr().String(), "RUDE", rude,
		"WRITES", guarded(t, secret, new(atomic.Value))).Replace(`admin: {socket: admin.sock, group: no-such-group}
upstreams:
  down: {url: "DOWN/mcp"}
  rude: {url: "RUDE/mcp", token_file: token}
  locked: {url: "WRITES/mcp"}
  unset: {url: "WRITES/mcp", token_env: HUBD_TEST_UNSET}
  writes: {url: "WRITES/mcp", token_file: token}
  absent: {command: [no-such-mcp-server]}
routes:
  main:
    listen: TAKEN
    tls: {cert_file: token, key_file: token}
    oidc: {issuer: "DOWN", resource: "https://hub.example.org/mcp"}
    expose: {writes: [wirte]}
rules: [{when: "1 +", then: deny}]
store: {url_file: missing, key_file: token}
ops:
  hosts: {nas: {docker: nowhere.sock}}
  ansible: {repo: repo, inventory: hosts, playbooks: [site.yml, typo.yml], ssh_key_file: token}
tracing: {endpoint: "DOWN"}
notify: [{webhook: "DOWN/hook"}]
`))
	commit(t, h, "repo", map[string]string{"hosts": localInventory, "site.yml": playbook("ping:")})
	h.WriteFile("token", secret)
	shell(t, h.Dir, "chmod 755 . token").OK(t)

	all, output := diagnose(t, h, "90s")
	output.Fails(t, "probes failed")
	all.has(t, doctor.Failed, "config", "hubd.yaml:15")
	all.has(t, doctor.Failed, "PostgreSQL", "32 random bytes")
	all.has(t, doctor.Failed, "admin socket", "no-such-group")
	all.has(t, doctor.Failed, "address", "already in use", "hubd.yaml:11")
	all.has(t, doctor.Failed, "certificate", "PEM")
	all.has(t, doctor.Warning, "secret", "chmod 600")
	all.has(t, doctor.Failed, "upstream down", "refused", "hubd.yaml:3")
	all.has(t, doctor.Failed, "upstream rude", "500")
	all.has(t, doctor.Failed, "upstream locked", "401")
	all.has(t, doctor.Failed, "upstream unset", "HUBD_TEST_UNSET")
	all.has(t, doctor.Failed, "upstream absent", "PATH")
	all.has(t, doctor.Warning, "upstream writes", "read_tools")
	all.has(t, doctor.Warning, `"wirte"`, "matches nothing")
	all.has(t, doctor.Failed, "OIDC issuer", "refused")
	all.has(t, doctor.Failed, "host nas", "nowhere.sock")
	all.has(t, doctor.Failed, "SSH key", "private key")
	all.has(t, doctor.Failed, "playbooks", "typo.yml")
	all.has(t, doctor.Failed, "collector", "refused")
	all.has(t, doctor.Failed, "webhook", "refused")
	if text := fmt.Sprint(all); strings.Contains(text, secret) || strings.Contains(text, "\x1b") {
		t.Errorf("a secret or an escape is in %q", text)
	}
}

func TestDoctorGivesUpOnASilentUpstream(t *testing.T) {
	silent := harness.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	all, output := diagnose(t, harness.New(t, "upstreams: {silent: {url: 'http://"+silent.Addr().String()+"/mcp'}}"), "1s")
	output.Fails(t, "probes failed")
	all.has(t, doctor.Failed, "upstream silent", "within 1s")
}
