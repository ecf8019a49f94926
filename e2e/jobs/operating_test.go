package jobs_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/testenv"
)

func TestBadReloadKeepsTheConfigAndShowsInTheStatus(t *testing.T) {
	h, up := start(t, "")
	agent := h.Connect("main", "trusted")
	for more, cause := range map[string]string{
		"approvals: {hold: 1s}":                          `"approval"`,
		"rules: [{when: 'tool == 1', then: deny}]":       "rule 1",
		"metrics: {listen: " + upstreamAddress(up) + "}": "already in use",
	} {
		if event := h.Reload(hubConfig(up, more)); event.Outcome != api.OutcomeReloadFailed {
			t.Fatalf("%s is %s", more, event.Outcome)
		}
		harness.Contains(t, h.Status().ConfigError, "hubd.yaml:", cause)
		agent.Call("up_echo", nil).OK(t)
	}
	if h.Reload(hubConfig(up, "")); h.Status().ConfigError != "" {
		t.Error("the error stays after a good reload")
	}
}

func upstreamAddress(up *harness.Upstream) string {
	return `"` + strings.TrimSuffix(strings.TrimPrefix(up.URL, "http://"), "/mcp") + `"`
}

func TestAdminAddressTakesACertificateThatArrivesLate(t *testing.T) {
	h, up := start(t, "")
	h.WriteFile("cert.pem", "")
	h.WriteFile("key.pem", "")
	withTLS := strings.Replace(hubConfig(up, ""), "admin:\n", "admin:\n  tls: {cert_file: cert.pem, key_file: key.pem}\n", 1)
	harness.Contains(t, h.Reload(withTLS).Reason, "cert.pem")

	donor := httptest.NewTLSServer(nil)
	donor.Close()
	pair := donor.TLS.Certificates[0]
	h.WriteFile("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	h.WriteFile("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: harness.Must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})))
	h.Event("type:hub outcome:reloaded")
	conn := harness.Must(tls.Dial("tcp", h.Address("admin"), &tls.Config{RootCAs: poolOf(donor.Certificate()), ServerName: "127.0.0.1"}))
	defer conn.Close()
	harness.Must(fmt.Fprintf(conn, "GET /v1/status HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", harness.Key("ana")))
	harness.Contains(t, string(harness.Must(io.ReadAll(conn))), `"name":"ana"`)
}

func poolOf(certificate *x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(certificate)
	return pool
}

func TestWriteThatEndsAsItsKeyIsRotatedRunsOnce(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	before := limitedConfig(up, "", ", trusted: true")
	h := harness.Start(t, before)
	done := make(chan error, 1)
	agent := h.Connect("main", "agent")
	go func() { done <- agent.Try(t.Context(), "up_slow", args{"n": 1}).Err }()
	testenv.Eventually(t, "the write", func() bool { return len(up.Writes()) == 1 })
	h.Reload(strings.Replace(before, "$key(agent)", "$key(rotated)", 1))
	if <-done == nil {
		t.Fatal("a removed key still gets an answer")
	}
	up.Release()
	h.Connect("main", "rotated").Call("up_slow", args{"n": 1}).OK(t, "joined")
	wantWrites(t, up, `{"n":1}`)
}

func TestReadThatAShutdownCutsOffIsRecorded(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	up.Add("stuck", true, func(ctx context.Context, _ string) string {
		select {
		case <-ctx.Done():
		case <-t.Context().Done():
		}
		return ""
	})
	h := harness.Start(t, hubConfig(up, ""))
	go h.Connect("main", "trusted").Try(t.Context(), "up_stuck", nil)
	awaitInFlight(t, h, "up_stuck")
	h.Stop()
	h.Start()
	if calls := h.Events("type:call tool:up_stuck"); len(calls) != 1 || calls[0].Seq > h.Event("type:hub outcome:stopped").Seq {
		t.Errorf("the call's events are %+v", calls)
	}
}

func TestInternalErrorGivesAnIDThatFindsItsLogLine(t *testing.T) {
	h, _ := start(t, "")
	cfg := harness.Must(config.Load(h.ConfigPath()))
	if cfg.Store != nil {
		return // the fault is made in SQLite's file
	}
	db := harness.Must(sql.Open("sqlite", filepath.Join(cfg.StateDir, "hubd.db")+"?_pragma=busy_timeout(30000)"))
	defer db.Close()
	harness.Must(db.Exec("ALTER TABLE results RENAME COLUMN sealed TO damaged"))

	_, err := h.Admin.Result(t.Context(), "r-1")
	wantProblem(t, err, http.StatusInternalServerError)
	for _, text := range []string{err.Error(), h.Connect("main", "trusted").Call("hub_page", args{"result_id": "r-1"}).Fails(t).Text()} {
		id := regexp.MustCompile(`e-\w{10}`).FindString(text)
		if id == "" || strings.Contains(text, "column") {
			t.Fatalf("the caller is told: %s", text)
		}
		line := regexp.MustCompile(id + `.*no such column`)
		testenv.Eventually(t, "the log line", func() bool { return line.MatchString(h.Log()) })
	}
}

func TestRetentionOfActionsSparesWhatIsOpen(t *testing.T) {
	h, up := start(t, "retention: {actions: 1s}")
	agent := h.Connect("main", "hasty")
	waiting := ticket(t, agent, "up_write", args{"n": 1})
	h.Connect("main", "trusted").Call("up_write", args{"n": 2}).OK(t)
	testenv.Eventually(t, "the ended job to go", func() bool { h.Run("prune").OK(t); return len(h.Jobs()) == 1 })
	harness.Contains(t, harness.Run(t, h.Hubd("verify")).OK(t), "intact")

	h.Approve(h.Job(waiting))
	agent.Finish(agent.Call("hub_wait", args{"job_id": waiting})).OK(t, `{"n":1}`)
	wantWrites(t, up, `{"n":2}`, `{"n":1}`)
}

func TestAdminGroupMakesOperators(t *testing.T) {
	testenv.Root(t)
	t.Parallel()
	const member, stranger, group = 61001, 61002, 61003
	up := harness.NewUpstream(t)
	h := harness.New(t, limitedConfig(up, "", "")+`admin: {socket: run/hubd.sock, group: "61003"}`)
	hubtui := h.WriteFile("hubtui", string(harness.Must(os.ReadFile(harness.Program(t, "hubtui")))))
	if err := errors.Join(os.Chmod(hubtui, 0o755), os.Chmod(h.Dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	h.Start()
	freezeAs := func(uid uint32, groups ...uint32) harness.Output {
		cmd := h.Hubtui("freeze")
		cmd.Path, cmd.Dir = hubtui, h.Dir
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid, Groups: groups}}
		return harness.Run(t, cmd)
	}
	freezeAs(stranger).Fails(t, "admin.group")
	freezeAs(member, group).OK(t)
	if freezes := h.Events("type:freeze"); len(freezes) != 1 || freezes[0].Operator != "uid:61001" {
		t.Errorf("the journal has %+v", freezes)
	}

	h.WriteConfig(limitedConfig(up, "", "") + `admin: {group: "61003"}`)
	harness.Run(t, h.Hubd("check")).Fails(t, "admin.socket", "state_dir")
}
