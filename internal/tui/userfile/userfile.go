// Package userfile reads the small files that a user writes for hubtui, as editors save them.
package userfile

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/goccy/go-yaml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSize = 64 << 10

// Read returns a file's text, without a byte-order mark and with plain line ends.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxSize+1))
	if err == nil && len(content) > maxSize {
		err = fmt.Errorf("%s is larger than 64 KiB: check that it is the right file", path)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n"), err
}

// Map decodes a YAML mapping whose keys must be among known.
func Map[T any](content string, known []string) (map[string]T, error) {
	var decoded map[string]T
	if err := yaml.Unmarshal([]byte(content), &decoded); err != nil {
		return nil, fmt.Errorf("%s (each line must be `name: value`)", yaml.FormatError(err, false, false))
	}
	for name := range decoded {
		if !slices.Contains(known, name) {
			nearest := slices.MinFunc(known, func(a, b string) int {
				return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
			})
			return nil, fmt.Errorf("%q is unknown: did you mean %q?", name, nearest)
		}
	}
	return decoded, nil
}
