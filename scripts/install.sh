#!/bin/sh
# Puts programs under PREFIX with their man pages and completions: install.sh BUILT NATIVE PREFIX
# BUILT holds the programs to install. NATIVE holds builds that run here, to write the pages.
set -eu
built=$1 native=$2 prefix=$3
share=$prefix/share

umask 022
mkdir -p "$prefix/bin" "$share/man/man1" "$share/bash-completion/completions" \
	"$share/zsh/site-functions" "$share/fish/vendor_completions.d"
for program in hubd hubtui; do
	[ -f "$built/$program" ] || continue
	install -m 755 "$built/$program" "$prefix/bin/"
	"$native/$program" man "$share/man/man1"
	"$native/$program" completion bash >"$share/bash-completion/completions/$program"
	"$native/$program" completion zsh >"$share/zsh/site-functions/_$program"
	"$native/$program" completion fish >"$share/fish/vendor_completions.d/$program.fish"
done
