#!/bin/sh
# Checks the Go and Python sources, tests included.
set -eu
tools=$HUBD_TOOLS/conda/bin
# A shared cache reports findings under the paths of other checkouts, where it cannot read their directives.
export GOLANGCI_LINT_CACHE="$PWD/bin/lint-cache"
status=0

check() {
	program=$1
	shift
	if [ -x "$tools/$program" ]; then
		program=$tools/$program
	elif ! command -v "$program" >/dev/null; then
		echo "skipped: $program is not installed" >&2
		[ "${CI:-}" != true ] || status=1
		return
	fi
	echo "${program##*/} $*"
	"$program" "$@" || status=1
}

check go vet ./...
check golangci-lint run --timeout 20m ./...
for file in $(git ls-files '*.py'); do
	check ruff check --no-cache "$file"
	check ruff format --no-cache --check "$file"
	check mypy --strict --cache-dir /dev/null "$file"
done
exit $status
