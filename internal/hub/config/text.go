package config

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize bounds a config, token or imported file, in bytes.
const maxFileSize = 16 << 20

var errTooLarge = fmt.Errorf("larger than %d MiB, the limit: is it the right file?", maxFileSize>>20)

// ReadText returns a small file's text without a byte-order mark, and with LF ending each line.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readText(file, path)
}

func readText(r io.Reader, origin string) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return "", err
	}
	text, err := decodeText(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", origin, err)
	}
	return text, nil
}

func decodeText(data []byte) (string, error) {
	if len(data) > maxFileSize {
		return "", errTooLarge
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}
