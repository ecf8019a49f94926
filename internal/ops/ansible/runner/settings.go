package runner

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hubd/internal/hub/config"
	"hubd/internal/ops/ansible/callback"
	"hubd/internal/ops/ansible/supervisor"
)

// settings are the content of an ansible.cfg.
type settings string

// value returns what Ansible would use without us. A variable of ours replaces
// the file's value, so where we only add to a list, that list must be repeated.
func (s settings) value(variable, key, fallback string) string {
	return cmp.Or(os.Getenv(variable), s.lookup(key), fallback)
}

// comment starts with " ;" anywhere, or with # at the start of a line.
var comment = regexp.MustCompile(`(?m)[ \t];.*|^[ \t]*[#;].*`)

// lookup takes a regular expression for the key, which no two sections share.
func (s settings) lookup(key string) string {
	text := comment.ReplaceAllString(string(s), "")
	at := regexp.MustCompile(`(?mi)^([ \t]*)` + key + `[ \t]*[=:](.*)`).FindStringSubmatchIndex(text)
	if at == nil {
		return ""
	}
	// Lines that are indented further continue the value.
	more := regexp.MustCompile(`^(?:\n+` + text[at[2]:at[3]] + `[ \t].*)*`).FindString(text[at[1]:])
	value := strings.TrimSpace(text[at[4]:at[5]] + more)
	if len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && value[0] == value[len(value)-1] {
		return value[1 : len(value)-1]
	}
	return value
}

// readSettings returns the first ansible.cfg in Ansible's own order, and its path.
func (w *Workspace) readSettings() (settings, string) {
	for _, path := range []string{filepath.Join(w.Dir, "ansible.cfg"), os.ExpandEnv("$HOME/.ansible.cfg"), "/etc/ansible/ansible.cfg"} {
		if data, err := os.ReadFile(path); err == nil {
			return settings(data), path
		}
	}
	return "", ""
}

// environment is that of every Ansible program. The vault password is on descriptors 4 and 5.
func (w *Workspace) environment() []string {
	cfg := w.runner.cfg
	file, path := w.readSettings()
	env := append(supervisor.Environment("ANSIBLE_", "GIT_CONFIG_", "GIT_SSL_"), gitSettings(cfg)...)
	extend := func(variable, key, ours, separator, fallback string) {
		env = append(env, variable+"="+ours+separator+file.value(variable, key, fallback))
	}
	// ssh takes the first value that it is given for an option, and these come before all others.
	ssh := append(hostKeyOptions(cfg), "-o", "ControlPath="+w.sockets+"/%C")
	extend("ANSIBLE_SSH_ARGS", "ssh_args", shellWords(ssh), " ", "-C -o ControlMaster=auto -o ControlPersist=60s")
	extend("ANSIBLE_CALLBACK_PLUGINS", "callback_plugins", w.path("plugin"), ":", "~/.ansible/plugins/callback:/usr/share/ansible/plugins/callback")
	if w.installed != "" {
		extend("ANSIBLE_ROLES_PATH", "roles_path", w.installed+"/roles", ":", "~/.ansible/roles:/usr/share/ansible/roles:/etc/ansible/roles")
		extend("ANSIBLE_COLLECTIONS_PATH", "collections_paths?", w.installed+"/collections", ":", "~/.ansible/collections:/usr/share/ansible/collections")
	}
	if path != "" {
		// Unless it is named, Ansible ignores the file in a folder that anyone may write.
		env = append(env, "ANSIBLE_CONFIG="+path)
	}
	if cfg.Inventory != "" || file.lookup("inventory") != "" {
		env = append(env, "ANSIBLE_INVENTORY_UNPARSED_FAILED=true")
	}
	if cfg.SSHKeyFile != "" {
		env = append(env, "ANSIBLE_PRIVATE_KEY_FILE="+cfg.SSHKeyFile)
	}
	if cfg.BinDir != "" {
		env = append(env, "PATH="+os.Getenv("PATH")+":"+cfg.BinDir)
	}
	return append(env,
		"ANSIBLE_STDOUT_CALLBACK="+callback.Name,
		"ANSIBLE_VAULT_PASSWORD_FILE=/dev/fd/4", "ANSIBLE_VAULT_IDENTITY_LIST=/dev/fd/5", "ANSIBLE_ASK_VAULT_PASS=false",
		"ANSIBLE_HOST_KEY_CHECKING=true", "ANSIBLE_SSH_HOST_KEY_CHECKING=true",
		"ANSIBLE_RETRY_FILES_ENABLED=false",
		"ANSIBLE_NOCOLOR=true", "ANSIBLE_FORCE_COLOR=false", "ANSIBLE_VERBOSITY=0",
		// Filters such as union give a set's order, which would differ between the check and the apply.
		"PYTHONHASHSEED=0",
		// Rendered templates pass through here, and a killed run does not remove them.
		"ANSIBLE_LOCAL_TEMP="+w.path("tmp"),
		"ANSIBLE_PERSISTENT_CONTROL_PATH_DIR="+w.sockets,
	)
}

// gitSettings keep git from prompting, and give it the configured key and known hosts.
func gitSettings(cfg *config.Ansible) []string {
	ssh := append([]string{"ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=15"}, hostKeyOptions(cfg)...)
	if key := cmp.Or(cfg.GitKeyFile, cfg.SSHKeyFile); key != "" {
		ssh = append(ssh, "-o", fileOption("IdentityFile", key))
	}
	return []string{"GIT_TERMINAL_PROMPT=0", "GIT_SSH_COMMAND=" + shellWords(ssh)}
}

func hostKeyOptions(cfg *config.Ansible) []string {
	options := []string{"-o", "StrictHostKeyChecking=yes", "-o", "UpdateHostKeys=no"}
	if cfg.KnownHostsFile != "" {
		options = append(options, "-o", fileOption("UserKnownHostsFile", cfg.KnownHostsFile))
	}
	return options
}

// fileOption quotes a path for ssh, which splits a value at spaces and expands %.
func fileOption(name, path string) string {
	return name + `="` + strings.NewReplacer("%", "%%", `\`, `\\`, `"`, `\"`).Replace(path) + `"`
}

func shellWords(words []string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if strings.ContainsAny(word, ` "'`) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
