package config

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"hubd/internal/hub/mask"
)

func (l *loader) settleUpstream(at keyPath, upstream *Upstream) {
	name := at.last()
	l.name(at, name)
	if name == OpsName || name == HubName {
		l.fail(at, "%q names built-in tools: call the upstream something else, and give it `prefix: %[1]s` to keep its tools' names", name)
	}
	l.exactlyOne(at, "url", "command")
	if upstream.Command != nil {
		l.settleCommand(at, upstream)
	} else if l.given(at.to("url")) {
		l.settleRemote(at, upstream)
	}
	l.settleNaming(at, &upstream.Naming)
	l.period(at.to("timeout"), &upstream.Timeout, 5*time.Minute)
	upstream.MaxResult = cmp.Or(upstream.MaxResult, 128<<10)
	upstream.Mask = cmp.Or(upstream.Mask, new(true))
	upstream.Pin = cmp.Or(upstream.Pin, "record")
}

func (l *loader) settleRemote(at keyPath, upstream *Upstream) {
	l.onlyWith(at, "command", "env", "dir")
	l.require(at.to("url"), upstream.URL, "the server's MCP endpoint")
	l.url(at.to("url"), upstream.URL)
	l.path(at.to("ca_file"), &upstream.CAFile)
	l.token(at, &upstream.Token)
	l.headers(at.to("headers"), upstream.Headers)
	for name := range upstream.Headers {
		if upstream.IsSet() && strings.EqualFold(name, "Authorization") {
			l.fail(at.to("headers", name), "the upstream's token already sets this header: keep one of them")
		}
	}
	if upstream.ClientHeader != "" {
		l.headerName(at.to("client_header"), upstream.ClientHeader)
	}
	for i, name := range upstream.ForwardHeaders {
		at := at.to("forward_headers", strconv.Itoa(i))
		l.headerName(at, name)
		if strings.EqualFold(name, "Authorization") {
			l.fail(at, "would hand the client's key to the upstream: give the upstream its own token_file")
		} else if strings.EqualFold(name, upstream.ClientHeader) {
			l.fail(at, "is also client_header, so a client could pose as another: remove it here")
		}
	}
}

func (l *loader) settleCommand(at keyPath, upstream *Upstream) {
	l.onlyWith(at, "url", "transport", "ca_file", "headers", "client_header", "forward_headers")
	l.onlyWith(at, "url (a command takes its secrets in env)", "token_file", "token_env")
	if len(upstream.Command) == 0 || upstream.Command[0] == "" {
		l.fail(at.to("command"), "needs the program and its arguments, as [mcp-server-filesystem, /srv/notes]")
		return
	}
	for i, argument := range upstream.Command {
		upstream.Command[i] = l.expandHome(at.to("command"), argument)
	}
	if strings.Contains(upstream.Command[0], "/") {
		l.path(at.to("command"), &upstream.Command[0])
	}
	upstream.Dir = cmp.Or(upstream.Dir, ".")
	l.path(at.to("dir"), &upstream.Dir)
	for _, name := range sortedKeys(upstream.Env) {
		if strings.ContainsAny(name, "= \x00") {
			l.fail(at.to("env", name), "is not a valid name for a variable: write NAME: value")
		}
		value := upstream.Env[name]
		value.multiline = value.IsSet()
		upstream.Env[name] = l.value(at.to("env", name), value)
	}
}

func (l *loader) settleNaming(at keyPath, naming *Naming) {
	if naming.Prefix == nil {
		naming.Prefix = new(at.last())
	} else if *naming.Prefix != "" {
		l.name(at.to("prefix"), *naming.Prefix)
	}
	taken := map[string]string{}
	for _, own := range sortedKeys(naming.Rename) {
		name := naming.Rename[own]
		if !toolSyntax.MatchString(name) {
			l.fail(at.to("rename", own), "a tool's name takes up to 128 letters, digits, _, - and .")
		} else if other, clash := taken[name]; clash {
			l.fail(at.to("rename", own), "%q is already the new name of %q: choose another", name, other)
		}
		taken[name] = own
	}
}

func (l *loader) settleOps(at keyPath) {
	ops := l.Ops
	if ops == nil {
		return
	}
	l.settleNaming(at, &ops.Naming)
	for _, name := range sortedKeys(ops.Hosts) {
		l.settleHost(at.to("hosts", name), ops.Hosts[name])
	}
	if ops.Ansible != nil {
		l.settleAnsible(at.to("ansible"), ops.Ansible)
	}
}

func (l *loader) settleHost(at keyPath, host *Host) {
	l.name(at, at.last())
	l.exactlyOne(at, "docker", "portainer")
	if l.given(at.to("docker")) {
		l.settleDocker(at.to("docker"), &host.Docker)
	}
	if portainer := host.Portainer; portainer != nil {
		at := at.to("portainer")
		l.require(at.to("url"), portainer.URL, "the server's URL, as https://portainer:9443")
		l.url(at.to("url"), portainer.URL)
		l.require(at.to("environment"), portainer.Environment, "the environment's name or number, as local")
		l.path(at.to("ca_file"), &portainer.CAFile)
		if l.token(at, &portainer.Token); !portainer.IsSet() {
			l.fail(at, "needs an access token: add token_file or token_env")
		}
	}
}

func (l *loader) settleDocker(at keyPath, address *string) {
	socket := strings.TrimPrefix(*address, "unix://")
	if socket != "" && !strings.Contains(socket, ":") {
		l.path(at, &socket)
		*address = "unix://" + socket
		return
	}
	parsed, err := url.Parse(*address)
	if err != nil || parsed.Host == "" || parsed.User != nil || !slices.Contains([]string{"tcp", "http", "https"}, parsed.Scheme) {
		l.fail(at, "expected an engine's address, as unix:///var/run/docker.sock or tcp://HOST:2375")
	}
}

// remoteRepo is git's own test: a colon before any slash makes a URL or host:path.
var remoteRepo = regexp.MustCompile(`^[^/]+:`)

// IsLocal reports whether Repo is a path on this machine.
func (a *Ansible) IsLocal() bool { return !remoteRepo.MatchString(a.Repo) }

func (l *loader) settleAnsible(at keyPath, ansible *Ansible) {
	l.require(at.to("repo"), ansible.Repo, "a git URL or a local path")
	if ansible.IsLocal() {
		l.path(at.to("repo"), &ansible.Repo)
	} else if URLHoldsSecret(ansible.Repo) || mask.New().Text(ansible.Repo) != ansible.Repo {
		l.fail(at.to("repo"), "the URL holds a credential, and this file takes none: use an SSH URL with git_key_file")
	}
	for key, value := range map[string]string{"repo": ansible.Repo, "ref": ansible.Ref} {
		if strings.HasPrefix(value, "-") {
			l.fail(at.to(key), "must not start with a dash")
		}
	}
	if len(ansible.Playbooks) == 0 {
		l.fail(at.to("playbooks"), "is missing: list the playbooks that agents may check and apply, as [site.yml]")
	}
	l.inRepo(at.to("dir"), "", ansible.Dir)
	l.inRepo(at.to("inventory"), ansible.Dir, ansible.Inventory)
	l.inRepo(at.to("requirements"), ansible.Dir, ansible.Requirements)
	for key, globs := range map[string]Globs{"playbooks": ansible.Playbooks, "skip_drift_guard": ansible.SkipDriftGuard} {
		for i, glob := range globs {
			l.inRepo(at.to(key, strconv.Itoa(i)), ansible.Dir, glob)
			globs[i] = path.Clean(glob)
		}
	}
	l.path(at.to("bin_dir"), &ansible.BinDir)
	l.path(at.to("ssh_key_file"), &ansible.SSHKeyFile)
	l.path(at.to("git_key_file"), &ansible.GitKeyFile)
	l.path(at.to("known_hosts_file"), &ansible.KnownHostsFile)
	l.secretFile(at.to("vault_password_file"), &ansible.VaultPasswordFile)
	l.period(at.to("plan_expires"), &ansible.PlanExpires, 30*time.Minute)
	l.period(at.to("check_timeout"), &ansible.CheckTimeout, 15*time.Minute)
	l.period(at.to("apply_timeout"), &ansible.ApplyTimeout, time.Hour)
}

func (l *loader) inRepo(at keyPath, dir, name string) {
	if name != "" && (path.IsAbs(name) || strings.HasPrefix(name, "~/") || !filepath.IsLocal(path.Join(dir, name))) {
		l.fail(at, "must be a relative path that stays inside the repository")
	}
}
