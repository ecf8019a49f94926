#!/bin/sh
# Builds static programs for $GOOS and $GOARCH: build.sh VERSION DIR PROGRAM...
set -eu
version=$1 out=$2
shift 2

if ! command -v go >/dev/null; then
	echo "Go is not installed: get it from https://go.dev/dl" >&2
	exit 1
fi
# grpcnotrace leaves out a debug page of a dependency, whose templates keep the linker from dropping unused methods.
for program; do
	CGO_ENABLED=0 go build -trimpath -tags grpcnotrace -buildvcs=false -ldflags "-s -w -X main.version=$version" -o "$out/$program" "./cmd/$program"
done
