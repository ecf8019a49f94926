#!/bin/sh
# Builds the release files: dist.sh VERSION DIR OS/ARCH...
# Linux gets both programs, as an archive and a .deb. Other systems get an archive of hubtui.
set -eu
version=$1 out=$2
shift 2

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"

# stage PREFIX lays out $work/built and the manual as under /usr.
stage() {
	scripts/install.sh "$work/built" bin "$1"
	mkdir -p "$1/share/doc/hubd"
	cp -R ./*.md docs examples "$1/share/doc/hubd/"
	if [ -f "$work/built/hubd" ]; then
		mkdir -p "$1/share/hubd"
		bin/hubd schema >"$1/share/hubd/hubd.schema.json"
		find packaging -mindepth 1 -maxdepth 1 ! -name deb -exec cp -R {} "$1/share/hubd/" \;
	fi
	chmod -R u=rwX,go=rX "$1"
}

archive() {
	stage "$work/$1"
	tar -C "$work" --owner=0 --group=0 --numeric-owner -czf "$out/$1.tar.gz" "$1"
	echo "$out/$1.tar.gz"
}

deb() {
	root=$work/deb-$1
	stage "$root/usr"
	gzip -9n "$root"/usr/share/man/man1/*
	mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
	mkdir -p "$root/DEBIAN" "$root/lib/systemd/system"
	mv "$root/usr/share/hubd/hubd.service" "$root/lib/systemd/system/"
	install -m 755 packaging/deb/postinst packaging/deb/prerm packaging/deb/postrm "$root/DEBIAN/"
	# To dpkg, ~ sorts a development build before its release, and - starts a revision.
	sed -e "s/@VERSION@/$(echo "$version" | sed 's/-dev/~dev/; s/-/+/g')/" -e "s/@ARCH@/$1/" \
		-e "s/@SIZE@/$(du -sk "$root" | cut -f1)/" packaging/deb/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/hubd_${version}_$1.deb" >/dev/null
	echo "$out/hubd_${version}_$1.deb"
}

for platform; do
	os=${platform%/*} arch=${platform#*/}
	rm -rf "$work/built"
	if [ "$os" != linux ]; then
		GOOS=$os GOARCH=$arch scripts/build.sh "$version" "$work/built" hubtui
		archive "hubtui_${version}_${os}_$arch"
		continue
	fi
	GOOS=$os GOARCH=$arch scripts/build.sh "$version" "$work/built" hubd hubtui
	archive "hubd_${version}_${os}_$arch"
	if command -v dpkg-deb >/dev/null; then
		deb "$arch"
	else
		echo "skipped: the .deb for $arch needs dpkg-deb" >&2
	fi
done
(cd "$out" && sha256sum -- *_"$version"_* >SHA256SUMS)
