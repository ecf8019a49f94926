package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres is a real PostgreSQL server in a scratch folder. It listens on a Unix socket there, and nowhere else.
type Postgres struct {
	dir, bin string
	owner    *syscall.Credential
	server   *exec.Cmd
	exited   chan struct{}
}

// StartPostgres starts a server that lasts until the test ends.
func StartPostgres(tb testing.TB) *Postgres {
	tb.Helper()
	p := newPostgres(tb)
	tb.Cleanup(p.remove)
	p.Start(tb)
	return p
}

func newPostgres(tb testing.TB) *Postgres {
	tb.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		found = []string{Program(tb, "initdb")}
	}
	dir, err := os.MkdirTemp("", "pg") //nolint:usetesting // a socket's path must be short, and the server may outlive the test
	p := &Postgres{dir: dir, bin: filepath.Dir(found[len(found)-1])}
	// PostgreSQL refuses to run as root.
	if err == nil && os.Geteuid() == 0 {
		var nobody *user.User
		if nobody, err = user.Lookup("nobody"); err == nil {
			uid, _ := strconv.Atoi(nobody.Uid)
			gid, _ := strconv.Atoi(nobody.Gid)
			p.owner, err = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
		}
	}
	if err != nil {
		tb.Fatal(err)
	}
	Output(tb, p.command("initdb", "--username=hubd", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"))
	return p
}

func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, name), append(args, "-D", filepath.Join(p.dir, "data"))...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner, Pdeathsig: syscall.SIGQUIT}
	return cmd
}

// Start starts the server, again if it was killed, and waits until it takes connections.
func (p *Postgres) Start(tb testing.TB) {
	tb.Helper()
	server, exited, started := p.command("postgres", "-k", p.dir, "-c", "listen_addresses=", "-c", "max_connections=200"), make(chan struct{}), make(chan error)
	go func() {
		// The death signal is tied to the thread that starts the process.
		runtime.LockOSThread()
		started <- server.Start()
		_ = server.Wait()
		close(exited)
	}()
	if err := <-started; err != nil {
		tb.Fatal(err)
	}
	p.server, p.exited = server, exited
	Eventually(tb, "PostgreSQL to start", func() bool { return p.exec("SELECT 1") == nil })
}

// Kill stops the server as a crash would: at once, with recovery at the next start.
func (p *Postgres) Kill() {
	if p.server != nil {
		_ = p.server.Process.Signal(syscall.SIGQUIT)
		<-p.exited
	}
}

func (p *Postgres) remove() {
	p.Kill()
	_ = os.RemoveAll(p.dir)
}

func (p *Postgres) url(database string) string {
	return fmt.Sprintf("postgres://hubd@/%s?host=%s", database, p.dir)
}

func (p *Postgres) exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, p.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

// NewStore makes an empty database, and returns the two files that a config's store section names.
func (p *Postgres) NewStore(tb testing.TB) (urlFile, keyFile string) {
	tb.Helper()
	name, dir := "hub_"+strings.ToLower(rand.Text()), tb.TempDir()
	urlFile, keyFile = filepath.Join(dir, "url"), filepath.Join(dir, "key")
	if err := errors.Join(p.exec("CREATE DATABASE "+name),
		os.WriteFile(urlFile, []byte(p.url(name)+"\n"), 0o600), os.WriteFile(keyFile, []byte(rand.Text()+rand.Text()), 0o600)); err != nil {
		tb.Fatal(err)
	}
	return urlFile, keyFile
}

// shared is the server that a package's tests have in common.
var shared struct {
	sync.Mutex

	server *Postgres
	// secondPass is set while OnBothStores runs the tests on PostgreSQL.
	secondPass bool
}

// SharedPostgres returns a server that no test may kill. The package's TestMain must be WithPostgres or OnBothStores.
func SharedPostgres(tb testing.TB) *Postgres {
	tb.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = newPostgres(tb)
		shared.server.Start(tb)
	}
	return shared.server
}

// WithPostgres runs a package's tests, removes their shared server, and returns the exit code.
func WithPostgres(m *testing.M) int {
	code := m.Run()
	if shared.server != nil {
		shared.server.remove()
		shared.server = nil
	}
	return code
}

// OnBothStores is a TestMain that runs a package's tests on SQLite, and then again on PostgreSQL.
func OnBothStores(m *testing.M) {
	if code := WithPostgres(m); code != 0 {
		os.Exit(code)
	}
	shared.secondPass = true
	code := WithPostgres(m)
	if code != 0 {
		fmt.Println("The failures above are on PostgreSQL; the same tests passed on SQLite.")
	}
	os.Exit(code)
}

// Store returns a new PostgreSQL store in the second pass of OnBothStores, and otherwise empty names.
func Store(tb testing.TB) (urlFile, keyFile string) {
	tb.Helper()
	if !shared.secondPass {
		return "", ""
	}
	return SharedPostgres(tb).NewStore(tb)
}
