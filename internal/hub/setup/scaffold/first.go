package scaffold

import (
	"fmt"
	"strings"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
)

// firstConfig is what `hubd init` writes. It is no text/template, since that package keeps the
// linker from dropping unused methods, which would add 8 MB to the running hub.
type firstConfig struct {
	strings.Builder

	system          bool
	listen, docker  string
	agents          []Agent
	ansible         *config.Ansible
	askBeforeChecks bool
}

func (f *firstConfig) lines(lines ...string) { f.WriteString(strings.Join(lines, "\n") + "\n") }

func (f *firstConfig) text() string {
	f.lines("# hubd's configuration. `hubd check` validates it, `hubd doctor` probes what it names, and a",
		"# running hub reloads it when it changes. It holds no secrets. Relative paths start at its folder.", "")
	if f.system {
		f.lines("state_dir: /var/lib/hubd", "admin:", "  socket: "+api.DefaultSocket,
			"  group: hubd                        # its members may run hubtui, and so approve")
	} else {
		f.lines("state_dir: state                     # the journal, checkouts, and the socket that hubtui attaches to")
	}
	f.routes()
	f.lines("", "# Other MCP servers. Their tools appear as NAME_TOOL on the routes that expose them.", "upstreams:",
		`  # grafana: {url: "http://127.0.0.1:8000/mcp", token_file: secrets/grafana}`,
		"  # notes: {command: [mcp-server-filesystem, /srv/notes]}")
	f.ops()
	if f.askBeforeChecks {
		f.lines("", "# The repository has tasks or lookups that really run during a check (check_mode: false, pipe), so checks",
			"# wait for approval too. Remove this rule once the list above has only playbooks that are safe to check.", "rules:",
			`  - {when: 'mcp.tool.target == "ops" && mcp.tool.name == "ansible_check"', then: ask}`)
	}
	return f.String()
}

func (f *firstConfig) hasOps() bool { return f.docker != "" || f.ansible != nil }

func (f *firstConfig) routes() {
	f.lines("", "# A route serves /mcp on one address. Reads pass; each write waits for approval in hubtui.", "routes:", "  main:",
		"    listen: "+YAML(f.listen), "    clients:                         # `hubd key` makes another; `trusted: true` skips approval")
	for _, agent := range f.agents {
		f.lines(fmt.Sprintf("      %s: {key_hash: %s}", agent.Name, YAML(agent.Hash)))
	}
	f.lines("    expose:                          # all, read, or a list of tools")
	if f.hasOps() {
		f.lines("      ops: all")
	}
	f.lines("      hub: [ask]                     # lets an agent ask you a question", "      # grafana: read")
}

func (f *firstConfig) ops() {
	title := "# The built-in tools for containers and Ansible."
	if !f.hasOps() {
		title += " Expose them with `ops: all`."
	}
	f.lines("", title, "ops:")
	if f.docker != "" {
		f.lines("  hosts:", "    local: {docker: "+YAML(f.docker)+"}", "  protected: {containers: [], stacks: []}   # what no agent may restart or redeploy")
	} else {
		f.lines("  # hosts:", `  #   local: {docker: "unix:///var/run/docker.sock"}`)
	}
	if f.ansible == nil {
		f.lines(`  # ansible: {repo: "git@example.org:me/servers.git", inventory: hosts.ini, playbooks: [site.yml]}`)
		return
	}
	f.lines("  ansible:                           # only what is committed runs")
	for _, setting := range [][2]string{{"repo", f.ansible.Repo}, {"dir", f.ansible.Dir}, {"inventory", f.ansible.Inventory}, {"requirements", f.ansible.Requirements}} {
		if setting[1] != "" {
			f.lines("    " + setting[0] + ": " + YAML(setting[1]))
		}
	}
	f.lines("    playbooks:                       # agents may check these, and ask to apply them")
	for _, playbook := range f.ansible.Playbooks {
		f.lines("      - " + YAML(playbook))
	}
	f.lines("    # ssh_key_file: secrets/runner_key", "    # known_hosts_file: known_hosts", "    # vault_password_file: secrets/vault")
}
