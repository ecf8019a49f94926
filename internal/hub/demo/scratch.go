package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"hubd/internal/hub/config"
	"hubd/internal/hub/setup/scaffold"
)

//go:embed sample
var sample embed.FS

const (
	configFile  = "hubd.yaml"
	connectFile = "connect.txt"
	// longestParent leaves room for the admin socket within the 103 bytes that every system allows its path.
	longestParent = 64
)

// scratch is the demo's folder, with the addresses and keys in its config.
type scratch struct {
	dir string
	// listen is by route, and keys by client.
	listen, keys map[string]string
	// guests are the user's own agents.
	guests []scaffold.Agent
}

func newScratch() (*scratch, error) {
	parent := os.TempDir()
	if len(parent) > longestParent {
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "hubd-demo-")
	if err != nil {
		return nil, fmt.Errorf("make a scratch folder: %w; set TMPDIR to a folder that you can write in", err)
	}
	s := &scratch{listen: map[string]string{}, keys: map[string]string{}}
	s.dir, err = filepath.Abs(dir)
	return s, err
}

func (s *scratch) path(parts ...string) string { return filepath.Join(s.dir, filepath.Join(parts...)) }

func (s *scratch) hubURL() string { return "unix://" + s.path("state", "hubd.sock") }

func (s *scratch) fill(ctx context.Context, monitorURL string) error {
	files, err := fs.Sub(sample, "sample")
	if err != nil {
		return err
	}
	if err := errors.Join(os.CopyFS(s.dir, files), s.pickAddresses()); err != nil {
		return err
	}
	if err := s.writeConfig(monitorURL); err != nil {
		return err
	}
	return errors.Join(s.commit(ctx), os.WriteFile(s.path(connectFile), []byte(s.howToConnect()), 0o600))
}

func (s *scratch) pickAddresses() error {
	for _, route := range []string{agentsRoute, readRoute} {
		socket, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer socket.Close() // not before both are picked, so that they differ
		s.listen[route] = socket.Addr().String()
	}
	return nil
}

func (s *scratch) writeConfig(monitorURL string) error {
	client := func(name, hash string) string { return fmt.Sprintf("\n      %s: {key_hash: %q}", name, hash) }
	values := map[string]string{"monitor": monitorURL}
	for _, cast := range [][2]string{{agentsRoute, nightShift}, {agentsRoute, assistant}, {readRoute, observer}} {
		route, name := cast[0], cast[1]
		key, hash := config.NewKey()
		s.keys[name], values[route] = key, s.listen[route]
		values[route+"_clients"] += client(name, hash)
	}
	for _, guest := range scaffold.NewAgents() {
		if guest.Name == "claude_code" || guest.Name == "inspector" {
			s.guests = append(s.guests, guest)
			values[agentsRoute+"_clients"] += client(guest.Name, guest.Hash)
		}
	}
	template, err := os.ReadFile(s.path(configFile))
	if err != nil {
		return err
	}
	return os.WriteFile(s.path(configFile), []byte(os.Expand(string(template), func(name string) string { return values[name] })), 0o600)
}

// commit makes the sample a repository, whatever the user's git would add, such as hooks or signing.
func (s *scratch) commit(ctx context.Context) error {
	if err := os.WriteFile(s.path("repo", "group_vars", "all.yml"), fmt.Appendf(nil, "servers_dir: %q\n", s.path("servers")), 0o600); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init"},
		{"add", "--all"},
		{"-c", "user.name=hubd demo", "-c", "user.email=demo@example.org", "commit", "--message", "Raise the transcode cache"},
	} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir, git.Env = s.path("repo"), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		if output, err := git.CombinedOutput(); err != nil {
			return fmt.Errorf("make the sample repository: %w: %s", err, strings.TrimSpace(string(output)))
		}
	}
	return nil
}

func (s *scratch) howToConnect() string {
	return scaffold.Connections(s.listen[agentsRoute], false, s.guests) + "\nAnother console\n  hubtui --hub " + scaffold.Shell(s.hubURL()) + "\n"
}
