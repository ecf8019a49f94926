name: hubd

services:
  hubd:
    image: hubd
    build: ../..
    restart: unless-stopped
    stop_grace_period: 90s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    tmpfs: ["/tmp:exec"]
    ports:
      - 127.0.0.1:4000:4000                     # read, for the reverse proxy
      - ${VPN_ADDRESS:-127.0.0.1}:4100:4100     # control
      - ${VPN_ADDRESS:-127.0.0.1}:4300:4300     # consoles with an operator key
      # autonomous (4200) and metrics (15020) stay on the network below.
    networks: [services]
    volumes:
      - state:/var/lib/hubd
      # The folder and not the file, so that an edit that replaces the file is seen.
      - ./config:/etc/hubd:ro
      # The socket, where hubtui on the host looks for it.
      - {type: bind, source: /run/hubd, target: /run/hubd, bind: {create_host_path: false}}
      # Lets the journal name operators by their login on the host.
      - /etc/passwd:/etc/passwd:ro

networks:
  # Shared with Grafana, Home Assistant, n8n, Portainer and the agents.
  services: {name: services, external: true}

volumes:
  state:
