package importer

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/setup/scaffold"
)

type secretFile struct {
	path, content string
	// saved is set when an earlier import has written the same file.
	saved bool
}

// stash plans a private file for a secret, and returns the key that names it.
func (d *draft) stash(name, secret string) field {
	file := secretFile{content: secret + "\n"}
	if i := slices.IndexFunc(d.secrets, func(other secretFile) bool { return other.content == file.content }); i >= 0 {
		return text("token_file", d.path(d.secrets[i].path))
	}
	file.path = freeName(filepath.Join(d.secretsDir, strings.ToLower(cleanName(name, "secret"))), func(path string) bool {
		if slices.ContainsFunc(d.secrets, func(other secretFile) bool { return other.path == path }) {
			return true
		}
		info, err := os.Lstat(path)
		if err != nil {
			return false
		}
		if info.Mode() == 0o600 {
			content, _ := os.ReadFile(path)
			file.saved = string(content) == file.content
		}
		return !file.saved
	})
	d.secrets = append(d.secrets, file)
	return text("token_file", d.path(file.path))
}

var (
	// variable is $NAME, ${NAME}, ${NAME:-default}, ${env:NAME} or ${input:name}.
	variable      = regexp.MustCompile(`\$\{(?:env:|(input):)?([A-Za-z_][\w.-]*)(?::-([^}]*))?\}`)
	wholeVariable = regexp.MustCompile(`^(?:` + variable.String() + `|\$([A-Z_][A-Z0-9_]*))$`)
	longWord      = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
	uuid          = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// harmlessName ends as the name of an id or of a secret's place does.
	harmlessName = regexp.MustCompile(`(?i)(id|file|path|dir|credentials)$`)
	bearer       = regexp.MustCompile(`(?i)^bearer +(.+)$`)
)

// isSecret errs towards yes, since a file for a harmless value costs little.
func isSecret(name, value string) bool {
	random := slices.ContainsFunc(longWord.FindAllString(value, -1), func(word string) bool { return strings.ContainsAny(word, "0123456789") })
	likely := uuid.MatchString(value) && !filepath.IsAbs(value) || mask.SecretName(name) && len(value) >= 8
	return value != "" && (random && !filepath.IsAbs(value) || likely && !harmlessName.MatchString(name) || config.LooksSecret(name, value))
}

// token says where hubd will find a secret that the source gave inline or as a variable.
func (d *draft) token(at *value, name, secret string) (field, error) {
	match := wholeVariable.FindStringSubmatch(secret)
	if match == nil {
		if variable.MatchString(secret) {
			return field{}, fmt.Errorf("%q mixes text with a variable, which hubd does not expand: put the whole value in a token_file", at.key)
		}
		return d.stash(name, secret), nil
	}
	return text("token_env", d.variableName(at, match[1] != "", match[2]+match[4])), nil
}

// variableName turns one of VS Code's prompts into a variable.
func (d *draft) variableName(at *value, prompted bool, name string) string {
	if prompted {
		name = strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(name))
		d.note(at, "hubd cannot prompt for %q: set %s in its environment", at.key, name)
	}
	return name
}

// withDefaults replaces ${NAME:-default} by the default.
func (d *draft) withDefaults(at *value) string {
	return variable.ReplaceAllStringFunc(at.text(), func(reference string) string {
		match := variable.FindStringSubmatch(reference)
		switch {
		case match[2] == "workspaceFolder":
			return d.workspace()
		case match[2] == "userHome":
			home, _ := os.UserHomeDir()
			return home
		case match[3] != "":
			d.note(at, "%s is not looked up: its default is used", match[2])
			return match[3]
		}
		return reference
	})
}

// workspace is the project that the source belongs to.
func (d *draft) workspace() string {
	folder := filepath.Dir(d.source)
	if name := filepath.Base(folder); name == ".vscode" || name == ".cursor" {
		return filepath.Dir(folder)
	}
	return folder
}

// setting converts one header or variable.
func (d *draft) setting(owner string, at *value) (field, error) {
	content := d.withDefaults(at)
	if !isSecret(at.key, content) && !variable.MatchString(content) && !wholeVariable.MatchString(content) {
		return text(at.key, content), nil
	}
	token, err := d.token(at, owner+"_"+at.key, content)
	return section(at.key, token), err
}

// remote converts a server's URL and headers.
func (d *draft) remote(owner, address string, headers []*value) ([]field, error) {
	var fields, plain []field
	if parsed, err := url.Parse(address); err == nil && parsed.User != nil {
		password, _ := parsed.User.Password()
		basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(parsed.User.Username()+":"+password))
		plain = append(plain, section("Authorization", d.stash(owner, basic)))
		parsed.User = nil
		address = parsed.String()
	}
	for _, header := range headers {
		var converted field
		var err error
		if match := bearer.FindStringSubmatch(d.withDefaults(header)); match != nil && strings.EqualFold(header.key, "Authorization") {
			converted, err = d.token(header, owner, match[1])
			fields = append(fields, converted)
		} else {
			converted, err = d.setting(owner, header)
			plain = append(plain, converted)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(plain) > 0 {
		fields = append(fields, section("headers", plain...))
	}
	if isSecret("", address) {
		return nil, errors.New("its URL seems to hold a key, and a config holds none: add it by hand, with the key in token_file or a header")
	}
	return append([]field{text("url", address)}, fields...), nil
}

// command converts a program, its arguments and its environment. Where an argument is a secret
// or a variable, the command becomes a shell's `exec`, which takes it from the environment.
func (d *draft) command(owner string, words, environment []*value) ([]field, error) {
	var env []field
	for _, at := range environment {
		converted, err := d.setting(owner, at)
		if err != nil {
			return nil, err
		}
		env = append(env, converted)
	}
	inherit := func(name string, token field) string {
		if !slices.ContainsFunc(env, func(f field) bool { return f.key == name }) {
			env = append(env, section(name, token))
		}
		return `"$` + name + `"`
	}
	var plain, script []string
	needsShell, previous := false, ""
	for i, at := range words {
		word := d.withDefaults(at)
		switch {
		case variable.MatchString(word) && secretBesideVariables(word):
			return nil, fmt.Errorf("%q mixes a secret with a variable: make the secret a variable too, and import again", at.key)
		case variable.MatchString(word):
			script = append(script, d.shellWord(at, word, inherit))
			needsShell = true
		case isSecretArgument(previous, word):
			script = append(script, inherit(fmt.Sprintf("ARGUMENT_%d", i), d.stash(fmt.Sprintf("%s_argument_%d", owner, i), word)))
			needsShell = true
		default:
			script = append(script, scaffold.Shell(word))
		}
		plain, previous = append(plain, word), word
	}
	fields := []field{list("command", plain)}
	if needsShell {
		fields[0] = list("command", []string{"sh", "-c", "exec " + strings.Join(script, " ")})
	}
	if len(env) > 0 {
		fields = append(fields, section("env", env...))
	}
	return fields, nil
}

// shellWord quotes a word's text, and leaves its variables to the shell.
func (d *draft) shellWord(at *value, word string, inherit func(string, field) string) string {
	var out strings.Builder
	texts := variable.Split(word, -1)
	for i, match := range variable.FindAllStringSubmatch(word, -1) {
		if texts[i] != "" {
			out.WriteString(scaffold.Shell(texts[i]))
		}
		name := d.variableName(at, match[1] != "", match[2])
		out.WriteString(inherit(name, text("token_env", name)))
	}
	if last := texts[len(texts)-1]; last != "" {
		out.WriteString(scaffold.Shell(last))
	}
	return out.String()
}

// secretBesideVariables relies on the masker, which leaves ${NAME} alone.
func secretBesideVariables(word string) bool {
	word = variable.ReplaceAllLiteralString(word, "${NAME}")
	return mask.New().Text(word) != word
}

var assignment = regexp.MustCompile(`^([\w-]+)(?:=|: *)(.+)$`)

// isSecretArgument knows `--token VALUE`, `--token=VALUE`, `NAME=VALUE` and `Header: VALUE`.
func isSecretArgument(previous, word string) bool {
	if match := assignment.FindStringSubmatch(word); match != nil && isSecret(match[1], match[2]) {
		return true
	}
	if !strings.HasPrefix(previous, "-") || strings.HasPrefix(word, "-") {
		previous = ""
	}
	return isSecret(previous, word)
}
