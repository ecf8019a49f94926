// Package config reads hubd's one YAML file, strictly.
//
// A Config that Load returns is valid, has its defaults filled in and its paths
// made absolute, and is never changed afterwards. It holds no secrets.
package config

import "time"

// Names of the two built-in sources of tools. No upstream may take them.
const (
	OpsName = "ops"
	HubName = "hub"
)

// Config is the whole file.
type Config struct {
	// Path is the file that was read.
	Path string `yaml:"-"`

	// Name is shown in the console and in notifications. Default: the host's name.
	Name string `yaml:"name"`
	// StateDir holds the SQLite file, the key file and checkouts. Default: state, beside this file.
	StateDir string `yaml:"state_dir"`
	// ShutdownGrace is how long running jobs may go on after SIGTERM before they are interrupted. Default: 8s.
	ShutdownGrace time.Duration        `yaml:"shutdown_grace"`
	Store         *Store               `yaml:"store"`
	Admin         Admin                `yaml:"admin"`
	Metrics       Metrics              `yaml:"metrics"`
	Approval      Approval             `yaml:"approval"`
	Retention     Retention            `yaml:"retention"`
	Upstreams     map[string]*Upstream `yaml:"upstreams"`
	Routes        map[string]*Route    `yaml:"routes"`
	Rules         []Rule               `yaml:"rules"`
	Ops           *Ops                 `yaml:"ops"`
	Tracing       Tracing              `yaml:"tracing"`
	Notify        []Notify             `yaml:"notify"`

	lines  map[string]int
	tokens []Token
}

// Store puts the hub's state in PostgreSQL, for replicas.
type Store struct {
	// URLFile holds the PostgreSQL URL.
	URLFile string `yaml:"url_file"`
	// KeyFile holds at least 32 random bytes, the same on every replica.
	KeyFile string `yaml:"key_file"`
	// Lease is how long a silent replica keeps its running jobs. Default: 15s; at least 2s.
	Lease time.Duration `yaml:"lease"`
}

// Admin is where consoles attach.
type Admin struct {
	// Socket is the Unix socket. Default: hubd.sock in state_dir.
	Socket string `yaml:"socket"`
	// Group, a name or number, makes its members operators on the socket.
	Group string `yaml:"group"`
	// Listen adds a TCP address, which needs an operator key.
	Listen string `yaml:"listen"`
	// Hosts are the Host names accepted there, besides IP addresses and localhost.
	Hosts     []string             `yaml:"hosts"`
	TLS       *TLS                 `yaml:"tls"`
	Operators map[string]*Operator `yaml:"operators"`
}

// Operator is a person with a key for the admin address.
type Operator struct {
	KeyHash KeyHashes `yaml:"key_hash"`
	// Role is "operator", the default, or "viewer".
	Role string `yaml:"role" choices:"operator viewer"`
}

// RoleViewer may watch but not decide.
const RoleViewer = "viewer"

// TLS names a listener's certificate and key, in PEM.
type TLS struct {
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

// Metrics serves /metrics for Prometheus.
type Metrics struct {
	Listen string `yaml:"listen"`
	TLS    *TLS   `yaml:"tls"`
}

// Approval sets the waits of jobs.
type Approval struct {
	// Hold is how long a call waits for its job before it gets a ticket. Default: 45s.
	Hold time.Duration `yaml:"hold"`
	// Expires is how long a job may stay pending, and then queued. Default: 30m.
	Expires time.Duration `yaml:"expires"`
	// MaxPending caps each client's pending and queued jobs. Default: 20.
	MaxPending int `yaml:"max_pending"`
}

// Retention bounds the journal.
type Retention struct {
	// Reads is how long reads and refusals are kept. Default: 30d.
	Reads time.Duration `yaml:"reads"`
	// ReadsSize is how much of them is kept. Default: 1GiB.
	ReadsSize Size `yaml:"reads_size"`
	// Actions is how long actions, decisions, jobs and plans are kept. Default: for ever.
	Actions time.Duration `yaml:"actions"`
}

// Token names where a secret is kept.
type Token struct {
	TokenFile string `yaml:"token_file"`
	TokenEnv  string `yaml:"token_env"`

	// multiline marks a command's variable, which may hold a PEM key or a JSON file.
	multiline bool
}

// Naming is how a source's tools are named for clients.
type Naming struct {
	// Prefix goes before each name, with "_". Default: the source's name; "" for none. Never nil after Load.
	Prefix *string `yaml:"prefix"`
	// Rename gives a tool or prompt, by its own name, the whole name that clients see.
	Rename map[string]string `yaml:"rename"`
}

// Upstream is an MCP server behind the hub. It has a URL or a Command.
type Upstream struct {
	Token  `yaml:",inline"`
	Naming `yaml:",inline"`

	URL string `yaml:"url"`
	// Transport is "http" or "sse" for a URL. Default: whichever the server answers.
	Transport string `yaml:"transport" choices:"http sse"`
	// CAFile adds a private certificate authority.
	CAFile  string   `yaml:"ca_file"`
	Command []string `yaml:"command"`
	// Dir is the command's working folder. Default: the config file's.
	Dir string `yaml:"dir"`
	// Env is added to the command's clean environment.
	Env map[string]Value `yaml:"env"`
	// Headers are sent with every request.
	Headers map[string]Value `yaml:"headers"`
	// ClientHeader is a header that carries the calling client's name.
	ClientHeader string `yaml:"client_header"`
	// ForwardHeaders are the only client headers that go upstream.
	ForwardHeaders []string `yaml:"forward_headers"`
	// ReadTools are the reads. When absent (nil), readOnlyHint decides; an empty list means none.
	ReadTools Globs `yaml:"read_tools"`
	// WriteTools are writes, whatever else says otherwise.
	WriteTools Globs `yaml:"write_tools"`
	// Timeout bounds one call. Default: 5m.
	Timeout time.Duration `yaml:"timeout"`
	// MaxResult is where a result's text is cut. Default: 128KiB.
	MaxResult Size `yaml:"max_result"`
	// Mask, when false, leaves secrets in this upstream's replies. Never nil after Load.
	Mask *bool `yaml:"mask"`
	// Pin is "record", the default, or "strict".
	Pin string `yaml:"pin" choices:"record strict"`
}

// PinStrict holds new tools and changed definitions until an operator accepts them.
const PinStrict = "strict"

// Route serves /mcp on one address.
type Route struct {
	Listen string `yaml:"listen"`
	TLS    *TLS   `yaml:"tls"`
	// ReadOnly hides every write.
	ReadOnly bool `yaml:"read_only"`
	// Hosts are the Host names accepted besides IP addresses and localhost.
	Hosts []string `yaml:"hosts"`
	// Origins are the web origins that may call the route from a browser.
	Origins []string           `yaml:"origins"`
	Clients map[string]*Client `yaml:"clients"`
	OIDC    *OIDC              `yaml:"oidc"`
	Expose  map[string]Expose  `yaml:"expose"`
}

// Client is an agent with a key.
type Client struct {
	Access `yaml:",inline"`

	KeyHash KeyHashes `yaml:"key_hash"`
}

// Access is what a client may do.
type Access struct {
	// Trusted lets writes run unasked, unless a rule says otherwise.
	Trusted bool `yaml:"trusted"`
	// Hold defaults to approval.hold.
	Hold time.Duration `yaml:"hold"`
	// MaxPending defaults to approval.max_pending.
	MaxPending int `yaml:"max_pending"`
	// RateLimit is calls a period, as 300/m, or off. Default: 1200/m.
	RateLimit Rate `yaml:"rate_limit"`
	// MaxResult lowers the upstreams' max_result for this client.
	MaxResult Size `yaml:"max_result"`
	// Expose narrows the route's. When absent (nil), the client gets all that the route does.
	Expose map[string]Expose `yaml:"expose"`
	Budget Budget            `yaml:"budget"`
}

// Budget bounds a client's use in one UTC day. Zero is no bound.
type Budget struct {
	Calls int64 `yaml:"calls"`
	Bytes Size  `yaml:"bytes"`
}

// OIDC admits the holders of an issuer's access tokens. Each subject is a client with this Access.
type OIDC struct {
	Access `yaml:",inline"`

	Issuer string `yaml:"issuer"`
	// Resource is the route's public URL, which a token must name as its audience.
	Resource string `yaml:"resource"`
	// Groups, when given, admits only their members.
	Groups []string `yaml:"groups"`
	CAFile string   `yaml:"ca_file"`
}

// Rule decides the calls that its condition matches. The first match wins.
type Rule struct {
	// When is a CEL condition over client, route, mcp.tool.target, mcp.tool.name and args.
	When string `yaml:"when"`
	// Then is allow, ask or deny.
	Then string `yaml:"then" choices:"allow ask deny"`
}

// Ops configures the built-in tools.
type Ops struct {
	Naming `yaml:",inline"`

	Hosts     map[string]*Host `yaml:"hosts"`
	Protected Protected        `yaml:"protected"`
	Ansible   *Ansible         `yaml:"ansible"`
}

// Host runs containers. It has a Docker address or a Portainer.
type Host struct {
	// Docker is an engine's address, as unix:///var/run/docker.sock.
	Docker    string     `yaml:"docker"`
	Portainer *Portainer `yaml:"portainer"`
}

// Portainer is one environment of a Portainer server.
type Portainer struct {
	Token `yaml:",inline"`

	URL string `yaml:"url"`
	// Environment is its name or number.
	Environment string `yaml:"environment"`
	CAFile      string `yaml:"ca_file"`
}

// Protected lists what no client may restart or redeploy.
type Protected struct {
	Containers Globs `yaml:"containers"`
	Stacks     Globs `yaml:"stacks"`
}

// Ansible is the repository whose playbooks agents may check and apply.
type Ansible struct {
	// Repo is a git URL or a local path.
	Repo string `yaml:"repo"`
	// Ref is the branch or tag. Default: the repository's HEAD.
	Ref string `yaml:"ref"`
	// Dir is where ansible-playbook runs, inside the repository.
	Dir string `yaml:"dir"`
	// Inventory, Playbooks and Requirements are relative to Dir.
	Inventory    string `yaml:"inventory"`
	Playbooks    Globs  `yaml:"playbooks"`
	Requirements string `yaml:"requirements"`
	// SkipDriftGuard lists playbooks that are applied without a second check.
	SkipDriftGuard Globs `yaml:"skip_drift_guard"`
	// BinDir holds the ansible programs. Default: found on PATH.
	BinDir            string `yaml:"bin_dir"`
	SSHKeyFile        string `yaml:"ssh_key_file"`
	GitKeyFile        string `yaml:"git_key_file"`
	KnownHostsFile    string `yaml:"known_hosts_file"`
	VaultPasswordFile string `yaml:"vault_password_file"`
	// PlanExpires is how long a plan can be approved. Default: 30m.
	PlanExpires time.Duration `yaml:"plan_expires"`
	// CheckTimeout bounds a check. Default: 15m.
	CheckTimeout time.Duration `yaml:"check_timeout"`
	// ApplyTimeout bounds an apply. Default: 60m.
	ApplyTimeout time.Duration `yaml:"apply_timeout"`
}

// Tracing exports spans by OTLP over HTTP. The standard OTEL_* variables work too.
type Tracing struct {
	// Endpoint is the base URL, to which /v1/traces is added.
	Endpoint string           `yaml:"endpoint"`
	Headers  map[string]Value `yaml:"headers"`
}

// Notify is one target of notifications. It has one of Webhook, Telegram and Ntfy.
type Notify struct {
	// Token is the bot's token for Telegram, and a bearer token for the others.
	Token `yaml:",inline"`

	// Webhook is a URL that takes a JSON POST.
	Webhook string `yaml:"webhook"`
	// Telegram is a chat's id.
	Telegram string `yaml:"telegram"`
	// Ntfy is a topic's URL.
	Ntfy string `yaml:"ntfy"`
	// APIURL replaces Telegram's own Bot API server.
	APIURL string `yaml:"api_url"`
	// On picks from waiting, action, refusal and failure. Default: all four.
	On []string `yaml:"on" choices:"waiting action refusal failure"`
}
