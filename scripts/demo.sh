#!/bin/sh
# Runs the demo with the programs in bin/, after getting Ansible and git if they are missing.
# It prefers ways that leave the system alone, and install into $HUBD_TOOLS.
set -eu
cd "$(dirname "$0")/.."
tools=${HUBD_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/hubd-tools}
# Last, so that the user's own programs win. The tests install the first of these.
PATH=$PATH:$tools/conda/bin:$tools/demo-conda/bin:$tools/demo-venv/bin

has() { command -v "$1" >/dev/null 2>&1; }
say() { echo "demo: $*" >&2; }

by_micromamba() {
	has micromamba || return
	say "installing conda-forge's $1 into $tools/demo-conda"
	verb=create
	[ ! -d "$tools/demo-conda/conda-meta" ] || verb=install
	micromamba "$verb" --yes --quiet --prefix "$tools/demo-conda" --override-channels --channel conda-forge "$1"
}

by_pip() {
	[ "$1" = ansible-core ] && python3 -c 'import ensurepip, venv' 2>/dev/null || return
	say "installing PyPI's $1 into $tools/demo-venv"
	python3 -m venv "$tools/demo-venv" && "$tools/demo-venv/bin/pip" install --quiet --retries 1 "$1" && return
	rm -rf "$tools/demo-venv"
	return 1
}

by_apt() {
	has apt-get || return
	sudo=
	[ "$(id -u)" = 0 ] || sudo=sudo
	say "installing the system package $1, with ${sudo:+sudo }apt-get"
	$sudo apt-get update -qq &&
		$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-remove "$1" >/dev/null
}

# need PROGRAM PACKAGE
need() {
	for way in by_micromamba by_pip by_apt; do
		has "$1" || "$way" "$2" || true
	done
	has "$1" || {
		say "$1 is missing and could not be installed: install the package $2, then run \`make demo\` again"
		exit 1
	}
}

need git git
need ansible-playbook ansible-core
exec bin/hubd demo "$@"
