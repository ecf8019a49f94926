package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"hubd/internal/hub/config"
)

const keySize = 32

// ErrOtherKey means that the key file is not the one under which something was sealed.
var ErrOtherKey = errors.New("it was stored under another key file")

// Keys encrypt and digest under the key file, which is no part of the store or its backups.
type Keys struct {
	digestKey []byte
	cipher    cipher.AEAD
}

func loadKeys(cfg *config.Config) (*Keys, error) {
	path := filepath.Join(cfg.StateDir, "hubd.key")
	if cfg.Store != nil {
		path = cfg.Store.KeyFile
	}
	secret, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && cfg.Store == nil {
		secret = make([]byte, keySize)
		_, _ = rand.Read(secret) // it cannot fail
		err = writeNew(path, func(scratch string) error { return os.WriteFile(scratch, secret, 0o600) })
	}
	if err == nil && len(secret) < keySize {
		err = fmt.Errorf("%s holds %d bytes", path, len(secret))
	}
	if err != nil {
		return nil, fmt.Errorf("the key file needs at least %d random bytes (head -c %[1]d /dev/urandom): %w", keySize, err)
	}
	derived, err := hkdf.Key(sha256.New, secret, nil, "hubd keys", 2*keySize)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived[keySize:])
	if err != nil {
		return nil, err
	}
	keys := &Keys{digestKey: derived[:keySize]}
	keys.cipher, err = cipher.NewGCMWithRandomNonce(block)
	return keys, err
}

// Digest names the parts, in their order, in a way that reveals nothing of them without the key.
func (k *Keys) Digest(parts ...[]byte) string {
	mac := hmac.New(sha256.New, k.digestKey)
	var length [8]byte
	for _, part := range parts {
		binary.BigEndian.PutUint64(length[:], uint64(len(part)))
		mac.Write(length[:])
		mac.Write(part)
	}
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// Seal encrypts data for the row with that id.
func (k *Keys) Seal(id string, data []byte) []byte { return k.cipher.Seal(nil, nil, data, []byte(id)) }

// Unseal undoes Seal.
func (k *Keys) Unseal(id string, sealed []byte) ([]byte, error) {
	data, err := k.cipher.Open(nil, nil, sealed, []byte(id))
	if err != nil {
		return nil, ErrOtherKey
	}
	return data, nil
}
