// Package vault finds the values that Ansible Vault protects in a repository, so that
// they can be masked by name. It only ever decrypts, and keeps nothing on disk.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"hubd/internal/hub/mask"
)

// LinePattern matches a line of encrypted data, as an extended regular expression.
const LinePattern = "[0-9a]{80}"

// maxFile keeps a large download in the repository out of memory. Its diff would not be shown.
const maxFile = 8 << 20

var (
	// envelope is a whole encrypted file, or a value in YAML or JSON. Its body is hex of hex.
	envelope = regexp.MustCompile(`\$ANSIBLE_VAULT;1\.[12];AES256[^\s\\]*(?:\s|\\n)+((?:[0-9a]+[ \t\r]*(?:\n|\\n|["']|$)\s*)+)`)
	// key is the last name before an encrypted value.
	key       = regexp.MustCompile(`([\w.-]+)["']?\s*:[\s{"'|>+-]*(?:&\S+\s*)?(?:!vault\S*|__ansible_vault["']:)?[\s"'|>+-]*$`)
	notDigits = regexp.MustCompile(`\\n|[^0-9a]`)
)

// Finder collects the secrets that one password opens.
type Finder struct {
	password string
	seen     map[[sha256.Size]byte]bool
	secrets  []mask.Secret
	// Opened counts the encrypted files and values that were read; Locked names the files with others.
	Opened int
	Locked []string
}

// NewFinder returns a Finder that has found nothing yet.
func NewFinder(password []byte) *Finder {
	return &Finder{password: string(password), seen: map[[sha256.Size]byte]bool{}}
}

// Secrets are the values found so far, each labelled with its variable or else its file.
func (f *Finder) Secrets() []mask.Secret { return f.secrets }

// Folder searches every file below dir.
func (f *Finder) Folder(dir string) error {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
			return nil //nolint:nilerr // A link that leads nowhere holds no secret.
		}
		content, err := os.ReadFile(path)
		f.File(strings.TrimPrefix(path, dir+"/"), content)
		return err
	})
	if err != nil {
		return fmt.Errorf("search for vault values: %w", err)
	}
	return nil
}

// File searches one file's content.
func (f *Finder) File(path string, content []byte) {
	for _, at := range envelope.FindAllSubmatchIndex(content, -1) {
		body := notDigits.ReplaceAll(content[at[2]:at[3]], nil)
		sum := sha256.Sum256(body)
		if f.seen[sum] {
			continue
		}
		f.seen[sum] = true
		plain, ok := decrypt(body, f.password)
		if !ok {
			f.Locked = append(f.Locked, path)
			continue
		}
		f.Opened++
		label := filepath.Base(path)
		if at[0] == 0 {
			f.File(path, plain)
			f.addDocument(label, string(plain))
			continue
		}
		if name := key.FindSubmatch(content[max(0, at[0]-256):at[0]]); name != nil {
			label = string(name[1])
		}
		f.add(label, string(plain))
	}
}

// decrypt opens the format's one cipher: AES-256-CTR with an HMAC, keyed by PBKDF2.
func decrypt(body []byte, password string) ([]byte, bool) {
	joined, err := hex.AppendDecode(nil, body)
	parts := bytes.Split(joined, []byte("\n"))
	if err != nil || len(parts) != 3 {
		return nil, false
	}
	for i := range parts {
		if parts[i], err = hex.AppendDecode(nil, parts[i]); err != nil {
			return nil, false
		}
	}
	salt, signature, data := parts[0], parts[1], parts[2]
	keys, err := pbkdf2.Key(sha256.New, password, salt, 10000, 80)
	if err != nil {
		return nil, false
	}
	mac := hmac.New(sha256.New, keys[32:64])
	mac.Write(data)
	block, err := aes.NewCipher(keys[:32])
	if err != nil || len(data) == 0 || !hmac.Equal(mac.Sum(nil), signature) {
		return nil, false
	}
	cipher.NewCTR(block, keys[64:]).XORKeyStream(data, data)
	return data[:max(0, len(data)-int(data[len(data)-1]))], true
}
