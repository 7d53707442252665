#!/usr/bin/env bash
# Packs the binary given first into a .deb, in the folder given second.
set -euo pipefail
umask 022
weir=$(realpath "$1")
mkdir -p "$2"
output=$(realpath "$2")
checkout=$(dirname "$(dirname "$(realpath "$0")")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/debian" "$work/root/DEBIAN"
cd "$work/root"

put() { install -D -m 644 /dev/stdin "$1"; }

install -D --strip "$weir" usr/bin/weir
sed 's,/usr/local/bin/,/usr/bin/,' "$checkout/packaging/weir.service" | put usr/lib/systemd/system/weir.service
put usr/lib/sysusers.d/weir.conf <"$checkout/packaging/weir.sysusers"
"$weir" completions bash | put usr/share/bash-completion/completions/weir
"$weir" completions zsh | put usr/share/zsh/vendor-completions/_weir
"$weir" completions fish | put usr/share/fish/vendor_completions.d/weir.fish
"$weir" man-pages usr/share/man/man1
gzip -9n usr/share/man/man1/*
mkdir -p etc/weir usr/share/doc/weir
cp -r "$checkout/configs" usr/share/weir
cp -r "$checkout"/packaging/{containerlab,monitoring} usr/share/weir
cp -r "$checkout"/{README.md,CHANGELOG.md,docs} usr/share/doc/weir
ln -s ../../weir usr/share/doc/weir/configs
ln -s ../../weir usr/share/doc/weir/packaging
cat "$checkout"/LICENSE-{MIT,APACHE} | put usr/share/doc/weir/copyright

touch ../debian/control
libraries=$(cd .. && dpkg-shlibdeps -O root/usr/bin/weir)
cat >DEBIAN/control <<END
Package: weir
Version: $("$weir" --version | cut -d' ' -f2)
Architecture: $(dpkg --print-architecture)
Maintainer: The Weir project <weir@example.invalid>
Section: net
Priority: optional
Installed-Size: $(du -sk usr | cut -f1)
Depends: ${libraries#*=}, passwd
Suggests: frr, prometheus
Description: lossless-Ethernet switch in software
 PFC, ECN and virtual output queues for RoCEv2 on XDP and AF_XDP, with labs
 that run on real frames or in virtual time, and a course for the browser.
END
install "$checkout"/packaging/{postinst,prerm,postrm} DEBIAN
dpkg-deb --root-owner-group -Zgzip --build . "$output"
