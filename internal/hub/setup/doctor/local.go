package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"hubd/internal/hub/admin"
	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/listener"
	"hubd/internal/hub/policy"
	"hubd/internal/hub/setup/scaffold"
	"hubd/internal/hub/store"
)

const expiresSoon = 14 * 24 * time.Hour

func (d *doctor) rules(context.Context) []Finding {
	if _, err := policy.Compile(d.cfg); err != nil {
		return []Finding{{Status: Failed, What: "config", Detail: err.Error(), Fix: "Correct the rule."}}
	}
	return []Finding{{Status: OK, What: "config " + d.cfg.Path}}
}

func (d *doctor) stateDir(context.Context) []Finding {
	dir := d.cfg.StateDir
	finding := d.result("state folder "+dir, writable(dir), "Run this as hubd's user, or set state_dir to a folder that this user owns.", "state_dir")
	if info, err := os.Stat(dir); err == nil && finding.Status == OK {
		if owner, ok := info.Sys().(*syscall.Stat_t); ok && int(owner.Uid) != os.Geteuid() {
			finding.Status, finding.Detail = Warning, "it belongs to another user, for whom these probes may go otherwise"
			finding.Fix = fmt.Sprintf("Run: sudo -u '#%d' hubd doctor --config %s", owner.Uid, scaffold.Shell(d.cfg.Path))
		}
	}
	return []Finding{finding}
}

// writable reports whether this user can write in a folder, or make it.
func writable(dir string) error {
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return writable(filepath.Dir(dir))
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a folder", dir)
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("write in %s: %w", dir, err)
	}
	return nil
}

func (d *doctor) store(ctx context.Context) []Finding {
	what, fix, key := "store (SQLite)", "Check state_dir. If the file is damaged, restore a backup.", "state_dir"
	if d.cfg.Store != nil {
		what, fix, key = "store (PostgreSQL)", "Check the URL in store.url_file, that the server runs and admits this machine, and store.key_file.", "store"
	}
	return d.timed(what, func(ctx context.Context) error { return store.Probe(ctx, d.cfg) }, fix, key)(ctx)
}

// hub asks a running hub how it does. Without one, it tries the addresses that the hub would take.
func (d *doctor) hub(ctx context.Context) []Finding {
	ctx, cancel := d.withTimeout(ctx)
	defer cancel()
	var findings []Finding
	status, err := askStatus(ctx, d.cfg.Admin.Socket)
	if err == nil {
		running := Finding{Status: OK, What: "hubd " + status.Version + " is running", Detail: "attach with " + scaffold.ConsoleCommand(d.cfg)}
		if problem := strings.TrimSpace(status.ConfigError + "\n" + status.Journal.Error); problem != "" {
			running.Status, running.Detail, running.Fix = Failed, problem, "Mend that, then send hubd a SIGHUP."
		}
		findings = append(findings, running)
	} else {
		findings = append(findings, d.result("admin socket "+d.cfg.Admin.Socket, d.trySocket(ctx), "Check admin.socket and admin.group.", "admin"))
	}
	for _, l := range d.cfg.Listeners() {
		if status == nil {
			findings = append(findings, d.address(l))
		}
		if l.TLS != nil {
			findings = append(findings, d.certificate(l))
		}
	}
	return findings
}

func askStatus(ctx context.Context, socket string) (*api.Status, error) {
	client, err := api.NewClient(scaffold.SocketURL(socket), api.Options{})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Status(ctx)
}

// Ready returns nil if a hub answers on the socket and is ready.
func Ready(ctx context.Context, socket string) error {
	status, err := askStatus(ctx, socket)
	if err == nil && !status.Ready {
		err = errors.New("the hub is not ready: " + visible(cmp.Or(status.Journal.Error, "it is stopping")))
	}
	return err
}

// trySocket makes a socket as the hub would, but elsewhere, so as not to stand in a starting hub's way.
func (d *doctor) trySocket(ctx context.Context) error {
	path := d.cfg.Admin.Socket
	if longest := len(unix.RawSockaddrUnix{}.Path) - 1; len(path) > longest {
		return fmt.Errorf("the path is longer than the system's limit of %d bytes", longest)
	}
	// systemd makes the packaged socket's folder when it starts the service.
	if _, err := os.Stat(filepath.Dir(path)); err == nil || path != api.DefaultSocket {
		if err := writable(filepath.Dir(path)); err != nil {
			return err
		}
	}
	scratch, err := os.MkdirTemp("", "hubd")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	socket, err := admin.Listen(ctx, filepath.Join(scratch, "s"), d.cfg.Admin.Group)
	if err != nil {
		return err
	}
	return socket.Close()
}

func (d *doctor) address(l config.Listener) Finding {
	socket, err := listener.Bind(l.Address)
	if err == nil {
		err = socket.Close()
	}
	return d.result("address "+l.Address+" of "+strings.Join(l.Key, "."), err, "`ss -ltnp` shows what listens on this machine.", append(l.Key, "listen")...)
}

func (d *doctor) certificate(l config.Listener) Finding {
	settings, err := listener.LoadTLS(l.TLS)
	finding := d.result("certificate of "+strings.Join(l.Key, "."), err, "cert_file and key_file must be a matching pair in PEM that hubd's user can read.", append(l.Key, "tls")...)
	if err != nil {
		return finding
	}
	end := settings.Certificates[0].Leaf.NotAfter
	finding.Detail = "valid until " + end.Format(time.DateOnly)
	if left := time.Until(end); left < expiresSoon {
		finding.Status, finding.Fix = Warning, "Renew it, then send hubd a SIGHUP."
		if left < 0 {
			finding.Status = Failed
		}
	}
	return finding
}

func (d *doctor) secretFiles(context.Context) []Finding {
	var findings []Finding
	for _, token := range d.cfg.Tokens() {
		file, fileErr := os.Stat(token.TokenFile)
		folder, folderErr := os.Stat(filepath.Dir(token.TokenFile))
		if fileErr == nil && folderErr == nil && file.Mode()&0o004 != 0 && folder.Mode()&0o001 != 0 {
			findings = append(findings, Finding{
				Status: Warning, What: "secret " + token.TokenFile, Detail: "every user of this machine can read it",
				Fix: "Run: chmod 600 " + scaffold.Shell(token.TokenFile),
			})
		}
	}
	return findings
}
