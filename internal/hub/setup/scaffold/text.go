package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var (
	plainYAML    = regexp.MustCompile(`^[A-Za-z_/][A-Za-z0-9_./-]*$`)
	reservedYAML = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n)$`)
	plainShell   = regexp.MustCompile(`^[A-Za-z0-9_./:@%+,-]+$`)
)

// YAML writes text as a scalar that means the same in any place of a YAML file.
func YAML(text string) string {
	if plainYAML.MatchString(text) && !reservedYAML.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// YAMLList writes texts as a list on one line.
func YAMLList(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = YAML(text)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// Shell writes text as one word for a POSIX shell.
func Shell(text string) string {
	if plainShell.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// CreateFile writes a file that does not exist yet, and the folders above it.
// The folders of a private file are private too.
func CreateFile(path, content string, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), mode|mode>>2&0o111); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists and is left as it is: move it away, or name another file", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
