# A home server with two VMs, and hubd in a container: see ../README.md.
# No key matches these hashes. Replace each with one from `hubd key`.
name: home
state_dir: /var/lib/hubd
shutdown_grace: 75s                  # within stop_grace_period in compose.yaml

admin:
  socket: /run/hubd/hubd.sock        # compose.yaml shares this folder with the host
  group: hubd
  listen: ":4300"                    # for consoles on the VPN
  operators:
    oncall: {key_hash: "sha256:1111111111111111111111111111111111111111111111111111111111111111"}

metrics: {listen: ":15020"}
approval: {hold: 45s, expires: 30m}

upstreams:
  # One Grafana behind two servers: the first runs with -disable-write.
  grafana_ro: {url: "http://grafana-ro:8000/mcp", prefix: grafana, token_file: secrets/backends}
  # A dashboard that is read masked could not be written back.
  grafana_rw: {url: "http://grafana-rw:8000/mcp", prefix: grafana, token_file: secrets/backends, mask: false}
  homeassistant: {url: "http://homeassistant:8123/api/mcp", token_file: secrets/ha, read_tools: ["*GetLiveContext"]}
  n8n: {url: "http://n8n:5678/mcp-server/http", token_file: secrets/n8n, read_tools: [search_workflows]}
  # A command runs in hubd's container, so the image must hold it.
  notes: {command: [mcp-server-filesystem, /srv/notes]}

routes:
  # Reached from the internet through a reverse proxy, so it has no writes at all.
  read:
    listen: ":4000"
    read_only: true
    hosts: [hub.example.org]
    clients:
      oauth_proxy: {key_hash: "sha256:2222222222222222222222222222222222222222222222222222222222222222"}
      observer: {key_hash: "sha256:3333333333333333333333333333333333333333333333333333333333333333"}
    oidc: {issuer: "https://auth.example.org", resource: "https://hub.example.org/mcp", groups: [admins]}
    expose: {grafana_ro: all, ops: all, homeassistant: all, n8n: all}

  # For an agent that you sit beside, on the VPN. Its writes run unasked, but for the first rule below.
  control:
    listen: ":4100"
    clients:
      claude_code:
        key_hash: "sha256:4444444444444444444444444444444444444444444444444444444444444444"
        trusted: true
        hold: 5m
    expose: {grafana_rw: all, ops: all, homeassistant: all, n8n: all, notes: all}

  # For unattended agents. They read, and act only through ops, with approval.
  autonomous:
    listen: ":4200"
    hosts: [hubd]                    # this container's name on the Compose network
    clients:
      agents:
        key_hash: "sha256:5555555555555555555555555555555555555555555555555555555555555555"
        rate_limit: 300/m
    expose: {grafana_ro: read, ops: all, homeassistant: read, n8n: [search_workflows], hub: [ask]}

rules:
  - when: mcp.tool.target == "ops" && mcp.tool.name == "ansible_apply"
    then: ask
  - when: mcp.tool.target == "ops" && mcp.tool.name == "container_restart" && args.name == "jellyfin"
    then: allow

ops:
  hosts:
    core: {portainer: {url: "https://portainer:9443", token_file: secrets/portainer, environment: local}}
    ai: {portainer: {url: "https://portainer:9443", token_file: secrets/portainer, environment: ai-vm}}
  protected:
    containers: [traefik, "authelia*", cloudflared, "portainer*", n8n]
    stacks: [core, agents]
  ansible:
    repo: git@git.example.org:me/homeserver.git
    ref: main
    dir: ansible
    inventory: inventories/home/hosts.ini
    playbooks: [playbooks/setup-media.yml]
    requirements: requirements.yml
    ssh_key_file: secrets/runner_key
    git_key_file: secrets/deploy_key
    known_hosts_file: known_hosts
    vault_password_file: secrets/vault

tracing:
  endpoint: http://langfuse:3100/api/public/otel
  headers:
    Authorization: {token_file: secrets/langfuse}   # holds "Basic " and the base64 of PUBLIC_KEY:SECRET_KEY

notify:
  - webhook: http://n8n:5678/webhook/hub
