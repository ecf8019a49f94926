package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// lockStateDir makes the folder private and takes its lock, which ends with the process.
func lockStateDir(dir string) (lock *os.File, replica string, err error) {
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = os.Chmod(dir, 0o700)
	}
	if err == nil {
		lock, err = os.OpenFile(filepath.Join(dir, "hubd.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, "", fmt.Errorf("use the state folder: %w; set state_dir to a folder that this user owns", err)
	}
	err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("another hubd is using the state folder %s: stop it, or give this one its own state_dir", dir)
	}
	if err == nil {
		replica, err = replicaName(lock)
	}
	if err != nil {
		return nil, "", errors.Join(err, lock.Close())
	}
	return lock, replica, nil
}

// replicaName starts with the random text in the lock file. The rest tells a copied folder or machine from
// its original, whose running jobs it would otherwise take for those of its own earlier run.
func replicaName(lock *os.File) (string, error) {
	random, err := io.ReadAll(lock)
	if err == nil && len(random) == 0 {
		random = []byte(rand.Text())
		_, err = lock.Write(random)
	}
	var file unix.Stat_t
	host, hostErr := os.Hostname()
	err = errors.Join(err, hostErr, unix.Fstat(int(lock.Fd()), &file))
	return Text(fmt.Sprintf("%s/%s/%d", random, host, file.Ino)), err
}

// writeNew makes a private file that appears whole or not at all, and never replaces one.
func writeNew(path string, fill func(scratch string) error) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists already: choose another name, or remove it", path)
	}
	scratch, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(scratch.Name())
	if err := errors.Join(fill(scratch.Name()), scratch.Sync(), scratch.Close()); err != nil {
		return err
	}
	if err := os.Rename(scratch.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
