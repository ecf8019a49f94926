package protocol

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// Header names, in the canonical form that indexes an http.Header.
const (
	HeaderVersion = "Mcp-Protocol-Version"
	HeaderSession = "Mcp-Session-Id"
	HeaderMethod  = "Mcp-Method"
	HeaderName    = "Mcp-Name"
)

const wrapStart, wrapEnd = "=?base64?", "?="

// NameKey returns the member of a method's params that Mcp-Name mirrors, or "".
func NameKey(method string) string {
	switch method {
	case source.CallTool, source.GetPrompt:
		return "name"
	case source.ReadResource:
		return "uri"
	case GetTask, UpdateTask, CancelTask:
		return "taskId"
	}
	return ""
}

// EncodeHeader returns text as a header's value, wrapped in base64 unless it is safe as it is.
func EncodeHeader(text string) string {
	if _, looksWrapped := unwrap(text); !looksWrapped && printable(text) && text == strings.TrimSpace(text) {
		return text
	}
	return wrapStart + base64.StdEncoding.EncodeToString([]byte(text)) + wrapEnd
}

// decodeHeader undoes EncodeHeader.
func decodeHeader(value string) (text string, ok bool) {
	if inner, wrapped := unwrap(value); wrapped {
		decoded, err := base64.StdEncoding.DecodeString(inner)
		return string(decoded), err == nil
	}
	return value, printable(strings.ReplaceAll(value, "\t", " "))
}

func unwrap(value string) (string, bool) {
	if rest, ok := strings.CutPrefix(value, wrapStart); ok {
		return strings.CutSuffix(rest, wrapEnd)
	}
	return "", false
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// Mirrors checks that the header called name is there once and says what the body does.
func Mirrors(header http.Header, name, body string) error {
	return mirrors(header, name, body, false)
}

func mirrors(header http.Header, name, body string, numeric bool) error {
	values := header[name]
	if len(values) != 1 {
		return fmt.Errorf("the request needs one %s header, and has %d", name, len(values))
	}
	text, ok := decodeHeader(values[0])
	if !ok {
		return fmt.Errorf("the %s header is neither printable ASCII nor valid base64", name)
	}
	if numeric {
		text, _ = safeInteger(text)
	}
	if text != body {
		return fmt.Errorf("the %s header says %.100q and the body says %.100q", name, values[0], body)
	}
	return nil
}

func safeInteger(text string) (string, bool) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) >= 1<<53 {
		return "", false
	}
	return strconv.FormatInt(int64(number), 10), true
}

// Mark is an argument that a tool's schema marks with x-mcp-header.
type Mark struct {
	Header string
	Path   []string
}

// Marks are the arguments of one tool that travel in Mcp-Param-* headers too.
type Marks []Mark

const markKey = "x-mcp-header"

var headerToken = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// FindMarks reads the marks in a tool's definition. A tool whose marks are invalid cannot be called.
func FindMarks(tool rawjson.Object) (Marks, error) {
	raw := tool.Get("inputSchema")
	if !bytes.Contains(raw, []byte(markKey)) {
		return nil, nil
	}
	var schema map[string]any
	if err := json.Unmarshal(raw, &schema, rawjson.Lenient...); err != nil {
		return nil, errors.New("its inputSchema cannot be read")
	}
	var marks Marks
	if err := marks.collect(schema, nil); err != nil {
		return nil, err
	}
	return marks, nil
}

func (m *Marks) collect(schema map[string]any, path []string) error {
	if mark, marked := schema[markKey]; marked {
		name, _ := mark.(string)
		header := http.CanonicalHeaderKey("Mcp-Param-" + name)
		switch kind := schema["type"]; {
		case len(path) == 0 || kind != "string" && kind != "integer" && kind != "boolean":
			return fmt.Errorf("%s %.80q is not on a string, integer or boolean property", markKey, name)
		case !headerToken.MatchString(name):
			return fmt.Errorf("%s %.80q is not a header name", markKey, name)
		case slices.ContainsFunc(*m, func(other Mark) bool { return other.Header == header }):
			return fmt.Errorf("%s %.80q is used twice", markKey, name)
		}
		*m = append(*m, Mark{Header: header, Path: slices.Clone(path)})
	}
	properties, _ := schema["properties"].(map[string]any)
	for name, property := range properties {
		inner, _ := property.(map[string]any)
		if err := m.collect(inner, append(path, name)); err != nil {
			return err
		}
	}
	return nil
}

// text returns the marked argument as a header says it, if it is there and a header can.
func (m Mark) text(arguments jsontext.Value) (text string, kind jsontext.Kind, ok bool) {
	value := arguments
	for _, name := range m.Path {
		object, _ := rawjson.Parse(value)
		value = object.Get(name)
	}
	switch kind = value.Kind(); kind {
	case '"':
		text, ok = rawjson.String(value)
	case 't', 'f':
		text, ok = string(value), true
	case '0':
		text, ok = safeInteger(string(value))
	}
	return text, kind, ok
}

// Set mirrors the marked arguments into header.
func (m Marks) Set(header http.Header, arguments jsontext.Value) {
	for _, mark := range m {
		if text, _, ok := mark.text(arguments); ok {
			header[mark.Header] = []string{EncodeHeader(text)}
		}
	}
}

// Check compares the marked arguments with their headers.
func (m Marks) Check(header http.Header, arguments jsontext.Value) error {
	for _, mark := range m {
		text, kind, ok := mark.text(arguments)
		if ok {
			if err := mirrors(header, mark.Header, text, kind == '0'); err != nil {
				return err
			}
		} else if header[mark.Header] != nil {
			return fmt.Errorf("the %s header mirrors no argument in the body", mark.Header)
		}
	}
	return nil
}
