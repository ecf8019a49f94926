#!/bin/sh
# Installs, uses and purges the package $1, as root in new mount, process and network namespaces.
# $2 is an empty folder. The system's folders are overlaid first, so that the machine stays as it is.
set -eux
deb=$1 scratch=$2
[ $$ = 1 ]
mount -t tmpfs tmpfs "$scratch"
for dir in etc usr var; do
	mkdir "$scratch/$dir" "$scratch/$dir.work"
	mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$scratch/$dir,workdir=$scratch/$dir.work" "/$dir"
done
[ -L /lib ] # so that the overlay on /usr covers it
mount -t tmpfs tmpfs /run
ip link set lo up
export PATH=/usr/sbin:/usr/bin
cd /

dpkg --force-depends --path-include='/usr/share/*' --install "$deb"
echo "version: $(hubd --version)"
for file in man/man1/hubd-serve.1.gz man/man1/hubtui.1.gz bash-completion/completions/hubd zsh/vendor-completions/_hubtui \
	fish/vendor_completions.d/hubd.fish hubd/hubd.schema.json doc/hubd/docs/install.md; do
	test -s "/usr/share/$file"
done
systemd-analyze verify --man=no /lib/systemd/system/hubd.service
systemd-analyze security --offline=true --threshold=20 /lib/systemd/system/hubd.service >/dev/null

# as USER COMMAND...
as() {
	user=$1
	shift
	setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups --no-new-privs --reset-env "$@"
}
useradd --groups hubd --create-home --home-dir /var/member member
useradd stranger

# What systemd would do with the unit.
hubd init --system
install -d -o hubd -g hubd -m 750 /run/hubd
unit() { sed -n "s/^$1=//p" /lib/systemd/system/hubd.service; }
as "$(unit User)" env "$(unit Environment)" hubd doctor
as "$(unit User)" env "$(unit Environment)" $(unit ExecStart) &
for _ in $(seq 900); do
	! hubd health --config /etc/hubd/hubd.yaml 2>/dev/null || break
	sleep 0.1
done

as member hubtui freeze
echo "journal: $(as member hubtui log --after 0 --json | grep -o '"operator":"[a-z]*"')"
as stranger hubtui status || echo "a stranger is refused"
as member ls /var/lib/hubd || as member ls /etc/hubd/secrets || echo "an operator reads neither state nor secrets"
as member hubd demo </dev/null

dpkg --purge hubd
test ! -e /usr/bin/hubd
test -s /var/lib/hubd/hubd.db
echo "a purge keeps the journal"
