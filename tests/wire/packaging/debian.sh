#!/usr/bin/env bash
# debian.sh FOLDER: as root, bootstraps this machine's Debian suite. `base.tar` stands in for the
# container image of that name. `kernel` and `root.cpio` are a guest that boots systemd from memory.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin DEBIAN_FRONTEND=noninteractive
here=$(dirname "$(realpath "$0")")
folder=$(realpath "$1")
suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck source=tests/wire/guest/suite.sh
source "$here/../guest/suite.sh"

debian=root/debian
mkdir root
unshare --mount debootstrap --variant=minbase "$suite" $debian "$mirror" >/dev/null
chroot $debian apt-get clean
# As in Debian's images, installing a package starts no daemon.
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin $debian/usr/sbin/policy-rc.d
tar --create --file "$folder/base.tar" --directory $debian .

chroot $debian apt-get -qq update
chroot $debian apt-get -qq install --no-install-recommends systemd-sysv dbus udev kmod iproute2 >/dev/null
chroot $debian apt-get clean
rm -r $debian/usr/sbin/policy-rc.d $debian/var/lib/apt/lists $debian/usr/share/{doc,locale,man}/*
chroot $debian systemctl --quiet mask getty.target serial-getty@.service timers.target

from_suite apt-get -qq download \
    "$(from_suite apt-cache depends linux-image-amd64 | grep -om1 'linux-image-[0-9][^ ]*')"
dpkg-deb --extract linux-image-*.deb package
modules=$(find package -path '*/lib/modules/*' -prune -print)
installed=$debian/usr/lib/modules/${modules##*/}
mkdir -p "$installed"
(cd "$modules" && cp --recursive --parents --target-directory "$work/$installed" modules.* \
    kernel/{drivers/virtio,drivers/net/*.ko*,net/core,net/sched})
depmod --basedir $debian "${modules##*/}"
cp package/boot/vmlinuz* "$folder/kernel"

# What `Guest` talks to, as in ../guest/init.sh.
install /dev/stdin $debian/usr/local/sbin/obey <<'END'
#!/bin/sh
exec </dev/ttyS1 >/dev/ttyS1 2>&1
stty raw -echo
echo "status 0"
while read -r line; do timeout 900 sh -ec "$line" </dev/null; echo "status $?"; done
END
printf '[Service]\nExecStart=/usr/local/sbin/obey\n[Install]\nWantedBy=multi-user.target\n' \
    >$debian/etc/systemd/system/obey.service
chroot $debian systemctl --quiet enable obey

# A test adds /root/before-boot. Debian is in a folder, so that nothing else that is added lands in it.
cp "$(command -v busybox)" root
install /dev/stdin root/init <<'END'
#!/busybox sh
/busybox mount --bind /debian /debian
cd /debian
/busybox mount --move . /
PATH=/usr/sbin:/usr/bin exec /busybox chroot . sh -ec '. /root/before-boot; exec /sbin/init'
END
(cd root && find . | cpio --create --format newc --quiet) >root.cpio
mv root.cpio "$folder"
