package setup_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"

	"hubd/e2e/harness"
	"hubd/internal/hub/config"
	"hubd/internal/hub/policy"
	"hubd/internal/testenv"
)

var (
	yamlBlock    = regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```")
	otherFile    = regexp.MustCompile(`^# .*\b[\w.-]+\.ya?ml\b`)
	elidedHash   = regexp.MustCompile(`sha256:\w*…`)
	relativeLink = regexp.MustCompile(`\]\(([\w./-]+)(?:#[\w-]*)?\)`)
	helpCommand  = regexp.MustCompile(`(?m)^  (\w[\w-]*) +\S`)
)

func printedSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(shell(t, "/", "hubd schema").OK(t)), &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

func glob(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		paths = append(paths, harness.Must(filepath.Glob(filepath.Join(checkout, pattern)))...)
	}
	if len(paths) == 0 {
		t.Fatalf("no file matches %v", patterns)
	}
	return paths
}

// load holds a config to the loader, the rules' compiler and the schema.
func load(t *testing.T, schema *jsonschema.Resolved, name, text string) {
	t.Helper()
	cfg, err := config.Parse([]byte(text), name)
	if err == nil {
		_, err = policy.Compile(cfg)
	}
	var value any
	if err == nil {
		err = yaml.Unmarshal([]byte(text), &value)
	}
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		t.Errorf("%s: %v", name, err)
	}
}

func TestExamplesLoad(t *testing.T) {
	schema := harness.Must(printedSchema(t).Resolve(nil))
	h := emptyHub(t)
	hubd(t, h, "init").OK(t)
	for _, path := range append(glob(t, "examples/*/hubd.yaml", "examples/*/*/hubd.yaml"), h.ConfigPath()) {
		load(t, schema, path, readFile(t, path))
	}
}

func TestTheComposeExampleIsValid(t *testing.T) {
	compose := exec.Command(testenv.Tool(t, "conda/bin/docker-compose"), "--file", checkout+"/examples/homeserver/compose.yaml", "config")
	compose.Env = []string{"HOME=" + t.TempDir()}
	resolved := harness.Run(t, compose).OK(t)
	if ports := strings.Count(resolved, "published:"); ports == 0 || strings.Count(resolved, "host_ip: 127.0.0.1") != ports {
		t.Errorf("a port is published beyond loopback by default:\n%s", resolved)
	}
}

// A yaml block in the manual is a config, or whole top-level sections of one. It may write a hash
// as "sha256:…", and may expose upstreams and ops without showing their sections. A block that
// belongs to another program starts with a comment that names its file, as "# compose.yaml".
func TestEveryConfigInTheManualLoads(t *testing.T) {
	schema, loaded := harness.Must(printedSchema(t).Resolve(nil)), 0
	for _, page := range glob(t, "*.md", "docs/*.md", "examples/*/*.md") {
		text := readFile(t, page)
		for _, at := range yamlBlock.FindAllStringSubmatchIndex(text, -1) {
			block := elidedHash.ReplaceAllStringFunc(text[at[2]:at[3]], func(string) string { _, hash := config.NewKey(); return hash })
			var shown struct {
				Routes map[string]struct{ Expose map[string]any }
				Ops    any
				// Upstreams is nil when the block has none.
				Upstreams any
			}
			if err := yaml.Unmarshal([]byte(block), &shown); err != nil {
				t.Errorf("%s: %v", page, err)
			}
			if named := otherFile.FindString(block); named != "" && !strings.HasSuffix(named, "hubd.yaml") {
				continue
			}
			exposed := map[string]any{}
			for _, route := range shown.Routes {
				maps.Copy(exposed, route.Expose)
			}
			if shown.Ops == nil {
				block += "ops: {}\n"
			}
			if shown.Upstreams == nil {
				block += stubUpstreams(exposed)
			}
			// The padding makes a fault's line that of the page.
			load(t, schema, page, strings.Repeat("\n", strings.Count(text[:at[2]], "\n"))+block)
			loaded++
		}
	}
	if loaded < 5 {
		t.Errorf("only %d configs were found", loaded)
	}
}

func stubUpstreams(exposed map[string]any) string {
	var stubs []string
	for name := range exposed {
		if name != config.OpsName && name != config.HubName {
			stubs = append(stubs, name+": {command: [stub]}")
		}
	}
	return "upstreams: {" + strings.Join(stubs, ", ") + "}\n"
}

func TestEveryLinkInTheManualLeadsToAFile(t *testing.T) {
	for _, page := range glob(t, "*.md", "docs/*.md", "examples/*/*.md") {
		for _, link := range relativeLink.FindAllStringSubmatch(readFile(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestTheReferenceNamesEveryKey(t *testing.T) {
	reference := readFile(t, checkout+"/docs/configuration.md")
	var visit func(*jsonschema.Schema)
	visit = func(schema *jsonschema.Schema) {
		if schema == nil {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(schema.Properties)) {
			if !regexp.MustCompile("[`.]" + key + "[`.]").MatchString(reference) {
				t.Errorf("docs/configuration.md does not name %s", key)
			}
			visit(schema.Properties[key])
		}
		visit(schema.Items)
		visit(schema.AdditionalProperties)
	}
	visit(printedSchema(t))
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	commands := helpCommand.FindAllStringSubmatch(find(t, `(?s)Available Commands:(.*?)\n\n`, shell(t, "/", "hubd --help").OK(t)), -1)
	for _, match := range commands {
		if name := match[1]; name != "help" && name != "completion" {
			harness.Contains(t, shell(t, "/", fmt.Sprintf("hubd %s --help", name)).OK(t), "Examples:", "hubd "+name)
		}
	}
	if len(commands) < 10 {
		t.Errorf("only %v are listed", commands)
	}
}
