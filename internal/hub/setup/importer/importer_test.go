package importer_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"hubd/internal/hub/config"
	"hubd/internal/hub/setup/importer"
)

const planted = "plantedSecretValue"

// prepare saves a source in a fresh folder, and returns options that write beside it.
func prepare(tb testing.TB, name, text string) importer.Options {
	tb.Helper()
	dir := tb.TempDir()
	source := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(source), 0o700); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(source, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return importer.Options{Source: source, Output: filepath.Join(dir, "hubd.yaml")}
}

func convert(t *testing.T, name, text string) *importer.Result {
	t.Helper()
	result, err := importer.Convert(prepare(t, name, text))
	if err == nil {
		err = result.Save()
	}
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(result.YAML+result.Report, planted) {
		t.Errorf("a secret is in the config or the report:\n%s\n%s", result.YAML, result.Report)
	}
	return result
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

// noted checks that there is one note for each text, in order.
func noted(t *testing.T, result *importer.Result, texts ...string) {
	t.Helper()
	if !slices.EqualFunc(result.Notes, texts, strings.Contains) {
		t.Errorf("got the notes\n%s\nwant\n%s", strings.Join(result.Notes, "\n"), strings.Join(texts, "\n"))
	}
}

func read(t *testing.T, value interface{ Read() (string, error) }) string {
	t.Helper()
	text, err := value.Read()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

const servers = `{
  "theme": "dark",
  "mcpServers": {
    "github": {
      "command": "npx", "args": ["-y", "@modelcontextprotocol/server-github"],
      "env": {"GITHUB_TOKEN": "` + planted + `", "LOG": "debug", "PORT": 80, "HOME_ID": "${HOME_ID}"}
    },
    "My Wiki": {"type": "sse", "url": "https://wiki.example.org/sse", "headers": {"Authorization": "Bearer ` + planted + `2", "X-Team": "a"}},
    "ops": {"url": "https://me:` + planted + `@ops.example.org/mcp", "includeTools": ["list"]},
    "old": {"command": "old", "disabled": true},
    "search": {"url": "https://search.example.org/mcp?apiKey=` + planted + `", "headers": {"X-Api-Key": "unused"}},
    "files": {"command": "files", "disabledTools": ["write_file"], "autoApprove": ["read_file"], "timeout": 60}
  }
}`

func TestServers(t *testing.T) {
	result := convert(t, "claude_desktop_config.json", servers)
	cfg := result.Config
	same(t, slices.Sorted(maps.Keys(cfg.Upstreams)), []string{"My_Wiki", "files", "github", "ops_server"})
	github, wiki, ops := cfg.Upstreams["github"], cfg.Upstreams["My_Wiki"], cfg.Upstreams["ops_server"]
	same(t, github.Command, []string{"npx", "-y", "@modelcontextprotocol/server-github"})
	same(t, []string{read(t, github.Env["GITHUB_TOKEN"]), github.Env["LOG"].Text, github.Env["PORT"].Text, github.Env["HOME_ID"].TokenEnv},
		[]string{planted, "debug", "80", "HOME_ID"})
	same(t, []string{read(t, wiki.Token), wiki.Transport, wiki.Headers["X-Team"].Text}, []string{planted + "2", "sse", "a"})
	same(t, []string{ops.URL, *ops.Prefix, read(t, ops.Headers["Authorization"])},
		[]string{"https://ops.example.org/mcp", "ops", "Basic bWU6cGxhbnRlZFNlY3JldFZhbHVl"})

	route := cfg.Routes["main"]
	same(t, route.Listen, "127.0.0.1:4100")
	same(t, route.Expose, map[string]config.Expose{
		"github": {All: true}, "My_Wiki": {All: true}, "ops_server": {Tools: config.Globs{"list"}}, "files": {Tools: config.Globs{"*"}},
	})
	same(t, []bool{reaches(t, cfg, "cursor", "files", "read_file"), reaches(t, cfg, "cursor", "files", "write_file")}, []bool{true, false})
	noted(t, result, `line 10: "old" is left out, since it is disabled`, `line 11: "search" is left out: its URL seems to hold a key`,
		`"autoApprove" is not carried over`, `"timeout" is not carried over`)

	secrets := filepath.Dir(wiki.TokenFile)
	modes := map[string]os.FileMode{}
	for _, name := range []string{".", "github_github_token", "my_wiki", "ops"} {
		if info, err := os.Stat(filepath.Join(secrets, name)); err == nil {
			modes[name] = info.Mode().Perm()
		}
	}
	entries, _ := os.ReadDir(secrets)
	same(t, modes, map[string]os.FileMode{".": 0o700, "github_github_token": 0o600, "my_wiki": 0o600, "ops": 0o600})
	same(t, len(entries), 3)
}

func TestVSCode(t *testing.T) {
	result := convert(t, ".vscode/mcp.json", "\ufeff"+strings.ReplaceAll(`// servers
{
	"inputs": [{"id": "api-key", "type": "promptString"}],
	"servers": {
		"web": {"type": "http", "url": "${BASE:-https://a.example.org}/mcp", "headers": {"Authorization": "Bearer ${input:api-key}"},},
		"local": {"command": "node", "args": ["${workspaceFolder}/server.js"], "envFile": ".env"}, /* mine */
		"mixed": {"command": "x", "env": {"A": "${env:B}:${env:C}"}}
	}
}`, "\n", "\r\n"))
	project, upstreams := filepath.Dir(result.Config.Path), result.Config.Upstreams
	same(t, []string{upstreams["web"].URL, upstreams["web"].TokenEnv}, []string{"https://a.example.org/mcp", "API_KEY"})
	same(t, upstreams["local"].Command, []string{"node", project + "/server.js"})
	noted(t, result, "line 5: BASE is not looked up", "set API_KEY in its environment", `line 6: "envFile"`, `"mixed" is left out`)
}

func TestSecretArgumentsReachTheCommandUnchanged(t *testing.T) {
	t.Setenv("TEAM", "a b")
	upstream := convert(t, "mcp.json", `{"mcpServers": {"db": {"command": "printf", "args": [
		"%s|", "postgres://me:`+planted+`@db/x", "--token", "it's `+planted+`", "API_KEY=`+planted+`", "$(false) 'x'", "", "team=${TEAM}!"]}}}`).Config.Upstreams["db"]
	cmd := exec.Command(upstream.Command[0], upstream.Command[1:]...)
	for name, value := range upstream.Env {
		cmd.Env = append(cmd.Env, name+"="+read(t, value))
	}
	out, err := cmd.Output()
	same(t, err, nil)
	same(t, string(out), fmt.Sprintf("postgres://me:%s@db/x|--token|it's %[1]s|API_KEY=%[1]s|$(false) 'x'||team=a b!|", planted))
}

func TestSecretsInLessUsualPlaces(t *testing.T) {
	const id = "5ec4171a-1111-4222-8333-444455556666"
	result := convert(t, "mcp.json", strings.NewReplacer("SECRET", planted, "UUID", id).Replace(`{"mcpServers": {
		"line": {"command": "npx server --api-key SECRET"},
		"quoted": {"command": "npx 'a server' --api-key SECRET"},
		"names": {"command": "x", "env": {"TOKEN_VALUE": "SECRET", "DB_PW": "SECRET", "ACCESS_KEY": "/SECRET+1", "PVE": "UUID"}},
		"mixed": {"command": "x", "args": ["postgres://me:SECRET@${HOST}/db"]},
		"hook": {"url": "https://n8n.example.org/mcp/UUID"},
		"fine": {"command": "x", "args": ["Authorization: Bearer ${env:KEY}", "postgres://me:${PW}@db/x"],
			"env": {"TENANT_ID": "0000171a-1111-4222-8333-444455556666", "TOKEN_FILE": "/run/secrets/token", "TOKEN_LIMIT": "4000"}}
	}}`))
	upstreams := result.Config.Upstreams
	noted(t, result, `"mixed" is left out: "args.0" mixes a secret with a variable`, `"hook" is left out`)
	same(t, strings.Contains(result.YAML, id), false)
	same(t, upstreams["line"].Command, []string{"sh", "-c", `exec npx server --api-key "$ARGUMENT_3"`})
	env := upstreams["fine"].Env
	same(t, []string{env["TENANT_ID"].Text, env["TOKEN_FILE"].Text, env["TOKEN_LIMIT"].Text},
		[]string{"0000171a-1111-4222-8333-444455556666", "/run/secrets/token", "4000"})
	info, err := os.Stat(filepath.Join(filepath.Dir(result.Config.Path), "hubd.yaml"))
	same(t, err, nil)
	same(t, info.Mode(), os.FileMode(0o600))
}

func TestWhatTheClientKeptOutStaysOut(t *testing.T) {
	const servers = `"mcpServers": {"a": {"command": "a", "includeTools": ["x", "y"], "tools": ["y", "z"]}, "b": {"command": "b"}}}`
	for _, top := range []string{`"mcp": {"allowed": ["a"]}`, `"mcp": {"excluded": ["b"]}`, `"allowMCPServers": ["a"]`, `"excludeMCPServers": ["b"]`} {
		result := convert(t, "settings.json", "{"+top+","+servers)
		same(t, result.Config.Routes["main"].Expose, map[string]config.Expose{"a": {Tools: config.Globs{"y"}}})
		noted(t, result, `"b" is left out, since it is disabled`)
	}
	noted(t, convert(t, ".claude.json", `{"projects": {"/p": {"disabledMcpServers": ["b"]}},`+servers), `the project "/p" turns off ["b"]`)
}

func TestNoFileIsReplaced(t *testing.T) {
	opts := prepare(t, "mcp.json", servers)
	secrets := filepath.Join(filepath.Dir(opts.Source), "secrets")
	save := func() (*importer.Result, error) {
		result, err := importer.Convert(opts)
		if err != nil {
			t.Fatal(err)
		}
		return result, result.Save()
	}
	first, err := save()
	same(t, err, nil)
	same(t, os.WriteFile(filepath.Join(secrets, "my_wiki"), []byte("mine"), 0o600), nil)

	_, err = save()
	kept, _ := config.ReadText(opts.Output)
	entries, _ := os.ReadDir(secrets)
	same(t, []any{strings.Contains(fmt.Sprint(err), "exists"), kept, len(entries)}, []any{true, first.YAML, 3})

	opts.Output += ".new"
	second, err := save()
	entries, _ = os.ReadDir(secrets)
	same(t, []any{err, len(entries), read(t, first.Config.Upstreams["My_Wiki"].Token), read(t, second.Config.Upstreams["My_Wiki"].Token)},
		[]any{nil, 4, "mine", planted + "2"})
}

func TestUnusableFiles(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "found none of mcpServers",
		`{"mcpServers": {}}`:            "no MCP server",
		`{"mcpServers": {"a": 1}}`:      "neither a command nor a url",
		"{\n\"mcpServers\": " + planted: "source:2: not valid JSON",
		"binds: [\n":                    "not valid YAML",
		`{"projects": {"/p": {"mcpServers": {"a": {"command": "a"}}}}}`: `the project "/p"`,
	} {
		_, err := importer.Convert(prepare(t, "source", text))
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, planted) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzConvert(f *testing.F) {
	f.Add(servers)
	f.Add(gateway(keys+"mcpAuthorization: {rules: [{deny: 'mcp.tool.name in [\"a\"] && apiKey.client != \"b\"'}]}", oneTarget))
	f.Fuzz(func(t *testing.T, text string) {
		result, err := importer.Convert(prepare(t, "source", text))
		if err != nil {
			return
		}
		for _, route := range result.Config.Routes {
			for name, client := range route.Clients {
				if client.Trusted || len(client.KeyHash) == 0 {
					t.Errorf("%s is trusted or has no key", name)
				}
			}
		}
	})
}
