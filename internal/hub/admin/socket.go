package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Listen makes the admin socket. Its mode decides who is an operator: the owner, and the group if one is named.
func Listen(ctx context.Context, path, group string) (net.Listener, error) {
	if longest := len(unix.RawSockaddrUnix{}.Path) - 1; len(path) > longest {
		return nil, fmt.Errorf("the socket path %s is longer than the system's limit of %d bytes: set admin.socket to a shorter one", path, longest)
	}
	if err := clearStale(path); err != nil {
		return nil, err
	}
	// A mode that is set before binding leaves no moment in which others can connect.
	private := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) (err error) {
		return errors.Join(conn.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), 0o600) }), err)
	}}
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	var socket net.Listener
	if err == nil {
		socket, err = private.Listen(ctx, "unix", path)
	}
	if err != nil {
		return nil, fmt.Errorf("make the admin socket: %w; set admin.socket to a path that this user can write", err)
	}
	if group != "" {
		if err := shareWith(path, group); err != nil {
			return nil, errors.Join(fmt.Errorf("admin.group: %w; name a group that hubd's user belongs to", err), socket.Close())
		}
	}
	return socket, nil
}

func clearStale(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // binding reports what matters
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s exists and is not a socket: set admin.socket to another path", path)
	}
	conn, err := net.Dial("unix", path)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return os.Remove(path)
	}
	if err != nil {
		return fmt.Errorf("the socket %s is in the way (%w): remove it if no hubd uses it, or set admin.socket to another path", path, err)
	}
	_ = conn.Close()
	return fmt.Errorf("another hubd is using the socket %s: stop it, or set admin.socket to another path", path)
}

func shareWith(path, group string) error {
	if found, err := user.LookupGroup(group); err == nil {
		group = found.Gid
	}
	gid, err := strconv.Atoi(group)
	if err != nil {
		return fmt.Errorf("there is no group %q", group)
	}
	if err := os.Chown(path, -1, gid); err != nil {
		return err
	}
	return os.Chmod(path, 0o660)
}

// peerName is the user at the other end, by number where this system has no name for it.
func peerName(conn *net.UnixConn) (string, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return "", err
	}
	var peer *unix.Ucred
	if control := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }); control != nil || err != nil {
		return "", fmt.Errorf("read the peer's credentials: %w", errors.Join(control, err))
	}
	uid := strconv.FormatUint(uint64(peer.Uid), 10)
	if found, err := user.LookupId(uid); err == nil {
		return found.Username, nil
	}
	return "uid:" + uid, nil
}
