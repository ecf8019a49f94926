# One person on one machine: local MCP servers and Docker, behind approval, on loopback.
#
#   hubd key                         # replace the hash below, which no key matches
#   hubd serve
#   hubtui --hub "unix://$HOME/.local/state/hubd/hubd.sock"
#
# An agent that has a shell under your account can run hubtui too: see docs/security.md.
state_dir: ~/.local/state/hubd

upstreams:
  notes:
    command: [npx, -y, "@modelcontextprotocol/server-filesystem", ~/notes]
  github:
    url: https://api.githubcopilot.com/mcp/
    token_env: GITHUB_TOKEN

routes:
  main:
    listen: 127.0.0.1:4100
    clients:
      claude_code:
        key_hash: "sha256:1111111111111111111111111111111111111111111111111111111111111111"
        hold: 5m                     # it keeps waiting while you decide
    expose: {notes: all, github: read, ops: all, hub: [ask]}

rules:
  - when: mcp.tool.target == "notes" && mcp.tool.name == "create_directory"
    then: allow

ops:
  hosts:
    laptop: {docker: "unix:///var/run/docker.sock"}
