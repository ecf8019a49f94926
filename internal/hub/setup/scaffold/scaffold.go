// Package scaffold writes a first config, and the lines that connect agents to it.
// It never replaces a file, and keeps no key: only hashes reach the disk.
package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
)

// DefaultListen is the address of a new config's route.
const DefaultListen = "127.0.0.1:4100"

// SystemConfig is the file that the packaged service and the container read.
const SystemConfig = "/etc/hubd/hubd.yaml"

// Options are the choices of `hubd init`. Their relative paths start at the working folder.
type Options struct {
	// Path is the file to write.
	Path   string
	Listen string
	// System uses the folders and group of the packaged service.
	System bool
	// Docker is an engine's socket or address.
	Docker string
	// Repo is a git URL, or a folder in a local repository.
	Repo string
	// Playbooks and Inventory are looked for in a local Repo when they are empty.
	Playbooks []string
	Inventory string
}

// Init writes the config and returns what the user does next.
func Init(ctx context.Context, opts Options) (string, error) {
	agents := NewAgents()
	text, err := render(ctx, opts, agents)
	if err != nil {
		return "", err
	}
	cfg, err := config.Parse([]byte(text), opts.Path)
	if err != nil {
		return "", fmt.Errorf("these options give no valid config, so none is written:\n%w", err)
	}
	if err := CreateFile(cfg.Path, text, 0o644); err != nil {
		return "", err
	}
	start := "hubd serve --config " + Shell(cfg.Path)
	if opts.System {
		start = "systemctl enable --now hubd    # or start the container"
	}
	return fmt.Sprintf("Wrote %s\n\nStart the hub\n  %s\n\nOpen the console\n  %s\n\n%s",
		cfg.Path, start, ConsoleCommand(cfg), Connections(opts.Listen, false, agents)), nil
}

// ConsoleCommand is the command that attaches hubtui to a config's hub.
func ConsoleCommand(cfg *config.Config) string {
	if cfg.Admin.Socket == api.DefaultSocket {
		return "hubtui"
	}
	return "hubtui --hub " + Shell(SocketURL(cfg.Admin.Socket))
}

// SocketURL is the address of the hub at an admin socket.
func SocketURL(socket string) string { return (&url.URL{Scheme: "unix", Path: socket}).String() }

func render(ctx context.Context, opts Options, agents []Agent) (string, error) {
	docker, err := engineAddress(opts.Docker)
	if err != nil {
		return "", err
	}
	first := firstConfig{system: opts.System, listen: opts.Listen, docker: docker, agents: agents}
	if opts.Repo != "" {
		if first.ansible, first.askBeforeChecks, err = describeRepo(ctx, opts); err != nil {
			return "", err
		}
	} else if cmp.Or(opts.Inventory, strings.Join(opts.Playbooks, "")) != "" {
		return "", errors.New("--playbook and --inventory need --ansible, the repository that holds them")
	}
	return first.text(), nil
}

func engineAddress(given string) (string, error) {
	socket := strings.TrimPrefix(given, "unix://")
	if given == "" || strings.Contains(socket, "://") {
		return given, nil
	}
	info, err := os.Stat(socket)
	if err != nil {
		return "", fmt.Errorf("--docker: %w: give the engine's socket, as /var/run/docker.sock", err)
	}
	if info.Mode().Type() != fs.ModeSocket {
		return "", fmt.Errorf("--docker: %s is not a socket: give the engine's, as /var/run/docker.sock", socket)
	}
	socket, err = filepath.Abs(socket)
	return "unix://" + socket, err
}
