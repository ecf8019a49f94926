package config_test

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"hubd/internal/hub/config"
)

// withHashes replaces HASH_A and HASH_B by the hashes of the keys "a" and "b".
func withHashes(text string) string {
	return strings.NewReplacer("HASH_A", config.HashKey("a"), "HASH_B", config.HashKey("b")).Replace(text)
}

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(withHashes(text)), "/etc/hubd/hubd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// expect compares pairs of what was got and what is wanted.
func expect(t *testing.T, pairs ...any) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !reflect.DeepEqual(pairs[i], pairs[i+1]) {
			t.Errorf("pair %d: got %#v, want %#v", i/2+1, pairs[i], pairs[i+1])
		}
	}
}

const small = `upstreams:
  grafana:
    url: http://127.0.0.1:8000/mcp   # a comment
    token_file: secrets/grafana
routes:
  main:
    listen: :4100
    clients:
      laptop:
        key_hash: HASH_A
    oidc: {issuer: "https://auth.example.org", resource: "https://hub.example.org/mcp"}
    expose: {grafana: all, ops: read, hub: [ask]}
ops:
  ansible: {repo: repo, playbooks: [./site.yml]}
rules:
  - when: >-
      client == "laptop"
      && route == "main"
    then: ask
store: {url_file: url, key_file: key}
notify:
  - webhook: http://127.0.0.1:5678/hook
`

func TestDefaults(t *testing.T) {
	cfg := parse(t, small)
	host, _ := os.Hostname()
	upstream, route, ansible := cfg.Upstreams["grafana"], cfg.Routes["main"], cfg.Ops.Ansible
	access := config.Access{Hold: 45 * time.Second, MaxPending: 20, RateLimit: config.Rate{Calls: 1200, Per: time.Minute}}
	expect(t,
		cfg.Name, host,
		cfg.StateDir, "/etc/hubd/state",
		cfg.Admin.Socket, "/etc/hubd/state/hubd.sock",
		cfg.Approval, config.Approval{Hold: 45 * time.Second, Expires: 30 * time.Minute, MaxPending: 20},
		cfg.Retention, config.Retention{Reads: 30 * 24 * time.Hour, ReadsSize: 1 << 30},
		*cfg.Store, config.Store{URLFile: "/etc/hubd/url", KeyFile: "/etc/hubd/key", Lease: 15 * time.Second},
		*upstream.Prefix, "grafana",
		*upstream.Mask, true,
		upstream.Timeout, 5*time.Minute,
		upstream.MaxResult, config.Size(128<<10),
		upstream.Pin, "record",
		upstream.ReadTools, config.Globs(nil),
		route.Clients["laptop"].Access, access,
		route.Clients["laptop"].KeyHash, config.KeyHashes{sha256.Sum256([]byte("a"))},
		route.OIDC.Access, access,
		route.Expose, map[string]config.Expose{"grafana": {All: true}, "ops": {Read: true}, "hub": {Tools: config.Globs{"ask"}}},
		*cfg.Ops.Prefix, "ops",
		*ansible, config.Ansible{
			Repo: "/etc/hubd/repo", Playbooks: config.Globs{"site.yml"},
			PlanExpires: 30 * time.Minute, CheckTimeout: 15 * time.Minute, ApplyTimeout: time.Hour,
		},
		cfg.Notify[0].On, []string{"waiting", "action", "refusal", "failure"},
		cfg.Tokens(), []config.Token{{TokenFile: "/etc/hubd/url"}, {TokenFile: "/etc/hubd/secrets/grafana"}},
		parse(t, "name: x\nops:\n").Ops, (*config.Ops)(nil),
	)
}

func TestGivenValuesOutrankDefaults(t *testing.T) {
	cfg := parse(t, `
approval: {hold: 2m, max_pending: 3}
retention: {reads: 7d, reads_size: 1.5 GiB}
upstreams:
  a: {url: "http://a/mcp", prefix: "", mask: no, read_tools: [], max_result: 8MiB}
routes:
  main:
    listen: 127.0.0.1:0
    read_only: yes
    hosts: [Hub.Example.org]
    origins: ["https://App.example.org/"]
    expose: {a: ["get_*"]}
    clients:
      eager: {key_hash: [HASH_A], hold: 0s, rate_limit: off, expose: {}}
      slow: {key_hash: HASH_B, rate_limit: 50/10m, trusted: True, expose: {a: [get_one]}}
`)
	upstream, route := cfg.Upstreams["a"], cfg.Routes["main"]
	expect(t,
		cfg.Retention, config.Retention{Reads: 7 * 24 * time.Hour, ReadsSize: 3 << 29},
		*upstream.Prefix, "",
		*upstream.Mask, false,
		upstream.ReadTools, config.Globs{},
		upstream.MaxResult, config.Size(8<<20),
		route.ReadOnly, true,
		route.Hosts, []string{"hub.example.org"},
		route.Origins, []string{"https://app.example.org"},
		route.Clients["eager"].Access, config.Access{MaxPending: 3, Expose: map[string]config.Expose{}},
		route.Clients["slow"].Access, config.Access{
			Trusted: true, Hold: 2 * time.Minute, MaxPending: 3, RateLimit: config.Rate{Calls: 50, Per: 10 * time.Minute},
			Expose: map[string]config.Expose{"a": {Tools: config.Globs{"get_one"}}},
		},
	)
}

func TestTextThatLooksLikeANumberStaysAsTyped(t *testing.T) {
	cfg := parse(t, `
admin: {group: 0998, socket: /run/hubd/hubd.sock}
ops: {ansible: {repo: "git@example.org:me/home.git", ref: 1.10, playbooks: [site.yml]}}
upstreams: {a: {command: [sleep, 010, 1e3, 0x10, 1_000], env: {DEBUG: True, MAX_TOKENS: 100, KEY_FILE: /etc/key}}}
notify: [{telegram: -1001234567890, token_env: BOT, on: [waiting]}]
`)
	expect(t,
		cfg.Admin.Group, "0998",
		cfg.Ops.Ansible.Ref, "1.10",
		cfg.Ops.Ansible.Repo, "git@example.org:me/home.git",
		cfg.Upstreams["a"].Command, []string{"sleep", "010", "1e3", "0x10", "1_000"},
		cfg.Upstreams["a"].Env["DEBUG"].Text, "True",
		cfg.Notify[0].Telegram, "-1001234567890",
	)
}

func TestPaths(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	cfg := parse(t, `
state_dir: ~/state/
admin: {socket: ../hubd.sock}
upstreams: {a: {command: [./bin/server, ~/notes, ./as-is], env: {PEM: {token_file: "~/key"}}}}
ops: {hosts: {local: {docker: ~/docker.sock}}}
`)
	expect(t,
		cfg.StateDir, "/home/me/state",
		cfg.Admin.Socket, "/etc/hubd.sock",
		cfg.Upstreams["a"].Command, []string{"/etc/hubd/bin/server", "/home/me/notes", "./as-is"},
		cfg.Upstreams["a"].Dir, "/etc/hubd",
		cfg.Upstreams["a"].Env["PEM"].TokenFile, "/home/me/key",
		cfg.Ops.Hosts["local"].Docker, "unix:///home/me/docker.sock",
	)
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	cfg := parse(t, `
x-common: &common {token_file: secrets/shared, timeout: 1m, prefix: g}
upstreams:
  ro: &ro
    timeout: 2m
    <<: *common
    url: http://ro/mcp
  rw: {<<: [*ro, *common], url: "http://rw/mcp", prefix: w}
`)
	ro, rw := cfg.Upstreams["ro"], cfg.Upstreams["rw"]
	expect(t,
		ro.Timeout, 2*time.Minute, *ro.Prefix, "g", ro.URL, "http://ro/mcp",
		rw.Timeout, 2*time.Minute, *rw.Prefix, "w", rw.URL, "http://rw/mcp",
		cfg.Tokens(), []config.Token{{TokenFile: "/etc/hubd/secrets/shared"}},
	)
}

func utf16(text string) string {
	var out []byte
	for _, r := range "\ufeff" + text {
		out = append(out, byte(r), byte(r>>8))
	}
	return string(out)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := withHashes(small)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           utf16(clean),
		"no last newline":  strings.TrimSpace(clean),
		"document end":     clean + "...\n",
		"trailing ---":     clean + "---\n# nothing more\n",
		"trailing spaces":  strings.ReplaceAll(clean, "mcp\"}\n", "mcp\"}  \t\n"),
		"upper-case hash":  strings.Replace(clean, config.HashKey("a"), strings.ToUpper(config.HashKey("a")), 1),
		"bare hash":        strings.Replace(clean, "sha256:", "", 1),
		"Latin-1 comments": strings.Replace(clean, "a comment", "coment\xe1rio", 1),
	} {
		t.Run(name, func(t *testing.T) { expect(t, parse(t, text), parse(t, clean)) })
	}
	expect(t, parse(t, "%YAML 1.2\n---\nname: x\n").Name, "x", parse(t, "# head\n---\nname: x\n").Name, "x")
}

func TestLocate(t *testing.T) {
	cfg := parse(t, small)
	expect(t,
		cfg.Locate("rules", "0", "when"), "/etc/hubd/hubd.yaml:16",
		cfg.Locate("rules", "0", "then"), "/etc/hubd/hubd.yaml:19",
		cfg.Locate("upstreams", "grafana", "timeout"), "/etc/hubd/hubd.yaml:2",
		(&config.Config{Path: "made"}).Locate("rules"), "made",
	)
}

func TestLoadNamesAMissingFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hubd.yaml")
	if _, err := config.Load(path); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "hubd init") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(withHashes(small))
	f.Add("x-a: &a {b: [1, *a]}\nupstreams: {<<: *a}\n")
	f.Add("name: !!str\n? a\n: |\n  b\n")
	f.Fuzz(func(t *testing.T, text string) {
		cfg, err := config.Parse([]byte(text), "/hubd.yaml")
		if err != nil && !strings.HasPrefix(err.Error(), "/hubd.yaml") {
			t.Errorf("the error does not name the file: %v", err)
		}
		if err == nil && (!filepath.IsAbs(cfg.StateDir) || cfg.Approval.Expires <= 0) {
			t.Errorf("defaults are missing from %+v", cfg)
		}
	})
}
