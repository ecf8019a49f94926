# The demo's config. The hub reads it again when it changes, so try editing a rule.
name: demo
state_dir: state
shutdown_grace: 1s
approval: {expires: 8h}

upstreams:
  monitor: {url: "${monitor}"}

routes:
  agents:
    listen: "${agents}"
    clients:${agents_clients}
    expose: {monitor: all, ops: all, hub: [ask]}
  read:
    listen: "${read}"
    read_only: true
    clients:${read_clients}
    expose: {monitor: all, ops: all}

rules:
  - {when: 'mcp.tool.name == "restart_service" && args.name == "traefik"', then: deny}
  - {when: 'mcp.tool.name == "silence_alert"', then: allow}

ops:
  ansible:
    repo: repo
    inventory: hosts.ini
    playbooks: [setup-media.yml]
    plan_expires: 8h
