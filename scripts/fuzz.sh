#!/bin/sh
# Runs each fuzz target for a while: fuzz.sh DURATION. What one finds lands in its package's testdata.
set -eu
cd "$(dirname "$0")/.."
grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9]*' internal themes | while IFS=' ' read -r file target; do
	echo "$target"
	go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" "./$(dirname "$file")" </dev/null
done
