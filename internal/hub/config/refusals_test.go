package config_test

import (
	"fmt"
	"strings"
	"testing"

	"hubd/internal/hub/config"
)

// planted stands for a secret that was pasted into the file. No message may repeat it.
const planted = "s3cr3tPlanted0value"

func route(fields string) string {
	return "upstreams: {grafana: {url: 'http://g/mcp'}}\nroutes:\n  main: {listen: ':4000', " + fields + "}"
}

func client(fields string) string {
	return route("expose: {grafana: ['get_*']}, clients: {c: {" + fields + "}}")
}

func upstream(fields string) string { return "upstreams:\n  a: {" + fields + "}" }

func TestRefusals(t *testing.T) {
	const clients = "clients: {c: {key_hash: HASH_A}}"
	for _, c := range []struct{ text, want string }{
		{"", "holds no settings"},
		{"# only a comment\n", "holds no settings"},
		{"name: a\n---\nname: b\n", ":3: a second YAML document"},
		{"name: a\n---\n---\nname: b\n", "a second YAML document"},
		{"name: a\nstate_dir: b\nname: c\n", `:3: the key "name" is already given on line 1`},
		{"approval: {hold: 1s, hold: 2s}", `"hold" is already given`},
		{"approval:\n\thold: 1s\n", ":2: not valid YAML"},
		{"name: " + planted + "\nadmin: {socket: a\n", "not valid YAML"},
		{"name: a\nadmin:\u00a0{}\n", ":2: the line has a no-break space"},
		{"```yaml\nname: a\n```\n", "remove Markdown's"},
		{"just text", "expected a map"},
		{"name: a\nupstream: {}", `:2: upstream: unknown key: did you mean "upstreams"?`},
		{"approval:\n  zzzzzz: 1", ":2: approval.zzzzzz: unknown key: use one of expires, hold, max_pending"},
		{"\"a\\e[2J\": 1", `a\x1b[2J: unknown key`},
		{"name: “home”", "typographic quote"},
		{"state_dir: $HOME/state", "variables are not expanded"},
		{"approval: {hold: 45}", "approval.hold: 45 needs a unit"},
		{"approval: {hold: -1s}", "not a duration"},
		{"approval: {expires: 0s}", "longer than 0s"},
		{"approval: {max_pending: 0}", "a whole number from 1"},
		{"retention: {reads_size: '1,5GiB'}", "expected a size"},
		{"store: {url_file: a, key_file: b, lease: 1s}", "at least 2s"},
		{"store: {url_file: a}", "store.key_file: is missing"},
		{"admin: {group: hubd}", "admin.group: its members cannot reach"},
		{"admin: {listen: ':4300'}", "admin.listen: needs an operator"},
		{"admin: {tls: {cert_file: a, key_file: b}}", "admin.tls: applies only with listen"},
		{"admin: {operators: {me: {key_hash: HASH_A, role: veiwer}}}", `did you mean "viewer"?`},
		{"admin: {operators: {me: }}", "admin.operators.me: has no value"},
		{"metrics: {listen: 9090}", `write "127.0.0.1:9090"`},
		{"metrics: {listen: 'http://localhost:9090'}", "expected HOST:PORT"},
		{"metrics: {listen: ':70000'}", "expected HOST:PORT"},
		{"metrics: {listen: ':0'}", "only on loopback"},
		{"rules: [{when: 'true', then: denny}]", `rules.0.then: "denny" is not a choice: did you mean "deny"?`},
		{"rules: [{then: deny}]", "rules.0.when: is missing"},
		{"rules:\n  - when: !args.force\n    then: deny", "starts with ! in quotes"},
		{"notify: [{telegram: 1}]", "needs the bot's token"},
		{"notify: [{webhook: 'http://a', ntfy: 'http://b'}]", "exactly one of"},
		{"notify: [{webhook: 'http://a', on: [actions]}]", `did you mean "action"?`},
		{"tracing: {headers: {Authorization: Basic " + planted + "}}", "looks like a secret"},

		{"upstreams: {ops: {url: 'http://a'}}", "`prefix: ops`"},
		{"upstreams: {my server: {url: 'http://a'}}", "a name takes"},
		{upstream("prefix: a"), "exactly one of url, command"},
		{upstream("url: 'grafana:8000/mcp'"), "starts with http://"},
		{upstream("url: 'http://me:" + planted + "@a/mcp'"), "holds a credential"},
		{upstream("url: 'http://a/mcp?apiKey=" + planted + "'"), "holds a credential"},
		{upstream("url: 'http://a', token: " + planted), `did you mean "token_`},
		{upstream("url: 'http://a', token_env: $TOKEN"), "the name of a variable"},
		{upstream("url: 'http://a', token_env: A, token_file: b"), "not both"},
		{upstream("url: 'http://a', headers: {X-Api-Key: " + planted + "}"), "upstreams.a.headers.X-Api-Key: looks like a secret"},
		{upstream("url: 'http://a', headers: {X-A: 'Bearer ${TOKEN}'}"), "variables are not expanded"},
		{upstream("url: 'http://a', headers: {X-A: \"a\\r\\nX-B: b\"}"), "one line"},
		{upstream("url: 'http://a', token_env: A, headers: {authorization: {token_env: B}}"), "already sets this header"},
		{upstream("url: 'http://a', forward_headers: [authorization]"), "the client's key"},
		{upstream("url: 'http://a', client_header: X-Who, forward_headers: [x-who]"), "pose as another"},
		{upstream("url: 'http://a', env: {A: b}"), "applies only with command"},
		{upstream("url: 'http://a', rename: {a: x, b: x}"), `already the new name of "a"`},
		{"upstreams:\n  a:\n    url: http://a\n    read_tools:\n    # - search\n", ":4: upstreams.a.read_tools: has no value"},
		{upstream("url: 'http://a', read_tools: [*Context]"), "starts with * in quotes"},
		{upstream("command: npx server"), "expected a list"},
		{upstream("command: []"), "needs the program"},
		{upstream("command: [a], env: {KEY: " + planted + "}"), "looks like a secret"},
		{upstream("command: [a], env: {SECRET_KEY_BASE: " + planted + "}"), "looks like a secret"},
		{upstream("command: [a], env: {GITHUB_TOKEN: " + planted + "}"), "looks like a secret"},
		{upstream("command: [a], env: {DB: 'postgres://me:" + planted + "@db/x'}"), "looks like a secret"},

		{route("expose: {grafna: all}, " + clients), `:3: routes.main.expose.grafna: no upstream has this name: did you mean "grafana"?`},
		{route("expose: {ops: all}, " + clients), "need an `ops:` section"},
		{route("expose: {grafana: search}, " + clients), "expected all, read, or a list"},
		{route(clients), "routes.main.expose: is missing"},
		{route("expose: {}"), "admits nobody"},
		{route("expose: {}, readonly: true, " + clients), `did you mean "read_only"?`},
		{route("expose: {}, read_only: maybe, " + clients), "expected true or false"},
		{route("expose: {}, hosts: ['https://hub.example.org'], " + clients), "no scheme"},
		{route("expose: {}, origins: ['*'], " + clients), "expected an origin"},
		{route("expose: {}, oidc: {issuer: 'https://a', resource: 'https://b', groups: []}"), "oidc.groups: is empty"},
		{route("expose: {}, clients: {c: {key_hash: HASH_A}, d: {key_hash: [HASH_B, HASH_A]}}"), `"routes.main.clients.c" (line 3) has the same key`},
		{route("expose: {}, "+clients) + "\nadmin: {operators: {me: {key_hash: HASH_A}}}", `"admin.operators.me" (line 4) has the same key`},
		{route("expose: {}, "+clients) + "\nmetrics: {listen: 'localhost:4000'}", `:4: metrics.listen: "routes.main.listen" (line 3) listens there too`},
		{client("trusted: true"), "key_hash: is missing"},
		{client("key_hash: hub_" + planted), "looks like a key"},
		{client("key_hash: 'sha256:abc'"), "64 hex digits"},
		{client("key_hash: " + config.HashKey("")), "an empty key"},
		{client("key_hash: HASH_A, rate_limit: 300"), "such as 10/s"},
		{client("key_hash: HASH_A, expose: "), "expose: has no value"},
		{client("key_hash: HASH_A, expose: {grafana: all}"), "wider than"},
		{client("key_hash: HASH_A, expose: {grafana: [delete]}"), `"delete" is wider than`},
		{client("key_hash: HASH_A, expose: {hub: [ask]}"), "can only narrow"},

		{"ops: {hosts: {a: {}}}", "exactly one of docker, portainer"},
		{"ops: {hosts: {a: {docker: 'ssh://a'}}}", "an engine's address"},
		{"ops: {hosts: {a: {portainer: {url: 'https://p', environment: 1}}}}", "needs an access token"},
		{"ops: {ansible: {repo: a}}", "playbooks: is missing"},
		{"ops: {ansible: {repo: a, dir: b, playbooks: [../../c]}}", "inside the repository"},
		{"ops: {ansible: {repo: a, ref: --all, playbooks: [b]}}", "must not start with a dash"},
		{"ops: {ansible: {repo: 'https://me:" + planted + "@git/a', playbooks: [b]}}", "holds a credential"},

		{"name: " + strings.Repeat("[", 100_000), "nested more than"},
		{"name:\n" + strings.Repeat("- ", 100_000), "nested more than"},
		{strings.Repeat("# padding\n", 30_000), "larger than 256 KiB"},
		{aliasBomb(), "aliases expand"},
	} {
		_, err := config.Parse([]byte(withHashes(c.text)), "/hubd.yaml")
		if message := fmt.Sprint(err); !strings.HasPrefix(message, "/hubd.yaml") || !strings.Contains(message, c.want) || strings.Contains(message, planted) {
			t.Errorf("%.200s\n got: %.400s\nwant: %s", c.text, message, c.want)
		}
	}
}

func aliasBomb() string {
	many := func(alias string) string {
		var entries []string
		for i := range 200 {
			entries = append(entries, fmt.Sprintf("k%d: %s", i, alias))
		}
		return "{" + strings.Join(entries, ", ") + "}"
	}
	return "x-a: &a {expose: " + many("all") + "}\nx-b: &b {clients: " + many("*a") + "}\nroutes: " + many("*b")
}

func TestEveryFaultIsListedInTheOrderOfTheFile(t *testing.T) {
	_, err := config.Parse([]byte("tracing: {endpoint: nowhere}\nstore: {url_file: a}\n"), "/hubd.yaml")
	expect(t, fmt.Sprint(err), "/hubd.yaml:1: tracing.endpoint: expected a URL that starts with http:// or https://\n"+
		"/hubd.yaml:2: store.key_file: is missing: give a file of 32 random bytes that all replicas share")
}
