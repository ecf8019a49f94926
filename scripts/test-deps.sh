#!/usr/bin/env bash
# Installs the real programs that the tests run against, and names those it cannot.
# Debian's packages go into the system, with their services left off; the rest into $HUBD_TOOLS.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${HUBD_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/hubd-tools}
PATH=$PATH:/usr/sbin:/sbin
skipped=()

# PACKAGE:PROGRAM:SERVICE. A package is needed only when its program, a name or a path, is missing.
debian=(
	ansible-core:ansible-playbook:
	busybox-static:busybox:
	docker.io:dockerd:'docker.service docker.socket containerd.service'
	dpkg:dpkg-deb:
	git:git:
	iproute2:ip:
	nginx-light:nginx:nginx.service
	openssh-client:ssh:
	openssh-server:sshd:'ssh.service ssh.socket'
	openssl:openssl:
	postgresql:'/usr/lib/postgresql/*/bin/postgres':postgresql.service
	prometheus:promtool:prometheus.service
	systemd:systemd-analyze:
)

conda=(
	ansible-core=2.20.3
	docker-compose=5.5.1
	golangci-lint=2.12.2
	mypy=1.20.0
	nodejs=26.10.0
	ruff=0.16.9
)

# Real MCP clients, a server, and the protocol's conformance suite.
npm=(
	@modelcontextprotocol/client@2.6.0
	@modelcontextprotocol/conformance@0.2.0-alpha.12
	@modelcontextprotocol/inspector@2.19.0
	@modelcontextprotocol/sdk@1.32.3
	@modelcontextprotocol/server-filesystem@2026.8.31
)

say() { echo "test-deps: $*" >&2; }

as_root() {
	if ((EUID == 0)); then "$@"; else sudo -n "$@"; fi
}

# apt_install keeps the packages' services from starting, unless the machine has its own policy for that.
apt_install() (
	policy=/usr/sbin/policy-rc.d
	if [[ ! -e $policy ]]; then
		trap 'as_root rm -f "$policy"' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$policy"
	fi
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-remove "$@" >/dev/null
)

install_debian() {
	local line package program service packages=() services=()
	for line in "${debian[@]}"; do
		IFS=: read -r package program service <<<"$line"
		if ! command -v "$program" >/dev/null && [[ $program != /* || -z $(compgen -G "$program") ]]; then
			packages+=("$package")
			read -r -a service <<<"$service"
			services+=(${service[@]+"${service[@]}"})
		fi
	done
	((${#packages[@]})) || return 0
	if ! command -v apt-get >/dev/null || ! as_root true 2>/dev/null; then
		skipped+=("${packages[*]} (need apt-get, and root or sudo)")
		return
	fi
	say "installing Debian's ${packages[*]}"
	apt_install "${packages[@]}" || skipped+=("${packages[*]} (apt-get failed)")
	# From Debian 13 on, docker.io leaves out the client.
	command -v docker >/dev/null || apt_install docker-cli || skipped+=("docker-cli (apt-get failed)")
	for service in ${services[@]+"${services[@]}"}; do
		as_root systemctl disable --quiet "$service" 2>/dev/null || true
	done
}

install_conda() {
	local spec verb=create missing=()
	for spec in "${conda[@]}"; do
		compgen -G "$tools/conda/conda-meta/${spec/=/-}-*.json" >/dev/null || missing+=("$spec")
	done
	((${#missing[@]})) || return 0
	if ! command -v micromamba >/dev/null; then
		skipped+=("${missing[*]} (need micromamba on PATH)")
		return
	fi
	say "installing conda-forge's ${missing[*]} into $tools/conda"
	[[ ! -d $tools/conda/conda-meta ]] || verb=install
	micromamba "$verb" --yes --quiet --prefix "$tools/conda" --override-channels --channel conda-forge "${conda[@]}" ||
		skipped+=("${missing[*]} (micromamba failed)")
}

install_npm() {
	local spec missing=()
	for spec in "${npm[@]}"; do
		grep -qsF "\"version\": \"${spec##*@}\"" "$tools/npm/node_modules/${spec%@*}/package.json" || missing+=("$spec")
	done
	((${#missing[@]})) || return 0
	if [[ ! -x $tools/conda/bin/node ]]; then
		skipped+=("${missing[*]} (need conda-forge's nodejs)")
		return
	fi
	say "installing npm's ${missing[*]} into $tools/npm"
	PATH=$tools/conda/bin:$PATH npm install --prefix "$tools/npm" --ignore-scripts --save-exact --no-audit --no-fund --loglevel error "${npm[@]}" >/dev/null ||
		skipped+=("${missing[*]} (npm failed)")
}

# The conformance suite's fixture, from the version of go-sdk that go.mod names.
install_fixture() {
	GOBIN=$tools/bin go install github.com/modelcontextprotocol/go-sdk/conformance/everything-server ||
		skipped+=("everything-server (go install failed)")
}

mkdir -p "$tools"
install_debian
install_conda
install_npm
install_fixture

for what in ${skipped[@]+"${skipped[@]}"}; do
	say "skipped: $what"
done
if ((${#skipped[@]})); then
	[[ ${CI:-} != true ]] || { say "under CI=true a skip is a failure"; exit 1; }
	say "the tests that need them will be skipped"
fi
