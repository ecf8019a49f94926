// Package importer converts an mcpServers file or an agentgateway config into a hubd config.
//
// It never widens access: whatever it cannot carry over is named in a note, and where
// that thing restricted access, the tools that it guarded are left out. It contacts nothing.
package importer

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hubd/internal/hub/config"
	"hubd/internal/hub/config/tree"
	"hubd/internal/hub/setup/scaffold"
)

// Options say what to convert and where the results will live.
type Options struct {
	Source string
	// Output is the file for the config. When it is empty, the config's paths are all absolute.
	Output string
	// SecretsDir takes the secrets that the source held inline. Default: secrets, beside Output.
	SecretsDir string
}

// Result is a conversion. Nothing is on disk until Save.
type Result struct {
	// YAML is the new config, and Config the same as loaded.
	YAML   string
	Config *config.Config
	// Report tells the user what changes, for each client. It may hold fresh keys.
	Report string
	// Notes name what was not carried over as it was, each as "line N: what".
	Notes []string

	source, output string
	secrets        []secretFile
}

// Convert reads the source, whose format it tells by its keys.
func Convert(opts Options) (*Result, error) {
	d, err := newDraft(opts)
	if err != nil {
		return nil, err
	}
	text, err := config.ReadText(opts.Source)
	if err != nil {
		return nil, err
	}
	root, err := parse(opts.Source, text)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", opts.Source, err)
	}
	if err := d.convert(newValue(root)); err != nil {
		return nil, fmt.Errorf("%s: %w", opts.Source, errors.Join(err, errors.New(strings.Join(d.sortedNotes(), "\n"))))
	}
	result := &Result{YAML: d.yaml(), Notes: d.sortedNotes(), source: opts.Source, output: opts.Output, secrets: d.secrets}
	if result.Config, err = config.Parse([]byte(result.YAML), filepath.Join(d.configDir, "converted config")); err != nil {
		return nil, fmt.Errorf("%s does not convert to a valid config:\n%w", opts.Source, err)
	}
	result.Report = d.report(result)
	return result, nil
}

func parse(name, text string) (*tree.Node, error) {
	start := strings.TrimSpace(text)
	if strings.HasPrefix(filepath.Ext(name), ".json") || strings.HasPrefix(start, "{") || strings.HasPrefix(start, "/") {
		return tree.ParseJSON(text)
	}
	root, err := tree.ParseYAML(text)
	if err == nil && countValues(root, tree.MaxValues) > tree.MaxValues {
		return nil, &tree.SyntaxError{Line: 1, Message: tree.TooManyValues}
	}
	return root, err
}

// countValues counts with aliases expanded, and stops soon after the limit.
func countValues(n *tree.Node, limit int) int {
	count, children := 1, slices.Clone(n.Items)
	for _, entry := range n.Entries {
		children = append(children, entry.Value)
	}
	for _, child := range children {
		if count <= limit {
			count += countValues(child, limit-count)
		}
	}
	return count
}

func (d *draft) convert(root *value) error {
	switch {
	case root.has("mcpServers", "servers", "projects") || root.get("mcp").has("servers"):
		d.convertServers(root)
	case root.has("binds", "mcp", "gateways"):
		d.convertGateway(root)
	default:
		return errors.New("found none of mcpServers, servers (VS Code), binds or mcp (agentgateway) at the top of the file")
	}
	if len(d.upstreams) == 0 {
		return errors.New("no MCP server in it can be carried over")
	}
	return nil
}

// Save writes the secrets to private files, and the config if Options.Output named a file.
// It replaces no file, and leaves none behind when it fails.
func (r *Result) Save() (err error) {
	var written []string
	defer func() {
		for _, path := range written {
			if err != nil {
				_ = os.Remove(path)
			}
		}
	}()
	for _, secret := range r.secrets {
		if secret.saved {
			continue
		}
		if err := scaffold.CreateFile(secret.path, secret.content, 0o600); err != nil {
			return err
		}
		written = append(written, secret.path)
	}
	if r.output == "" {
		return nil
	}
	// A secret that looks like none stays in the config, so a private source gives a private config.
	mode := os.FileMode(0o600)
	if info, err := os.Stat(r.source); err == nil {
		mode |= info.Mode() & 0o044
	}
	return scaffold.CreateFile(r.output, r.YAML, mode)
}
