#!/usr/bin/env bash
# image.sh SUITE FOLDER: makes a guest's `kernel` and `initrd`. The kernel is that Debian suite's, and
# is not installed. The programs are this machine's.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin
here=$(dirname "$(realpath "$0")")
suite=$1
image=$(realpath -m "$2")
# shellcheck source=tests/wire/guest/suite.sh
source "$here/suite.sh"

kernel=$(from_suite apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ && !seen++ { print $2 }')
# Newer suites split a kernel over several packages.
mapfile -t parts < <(from_suite apt-cache depends "$kernel" | awk '/Depends: linux-(binary|modules|base-[0-9])/ { print $2 }')
from_suite apt-get -qq download "$kernel" "${parts[@]}"
for package in ./*.deb; do dpkg-deb --extract "$package" package; done
[ -d package/lib ] || ln -s usr/lib package/lib
release=$(ls package/lib/modules)
depmod --basedir package "$release"

# Soft-RoCE and SCTP ask for their CRCs by name, on kernels where those are modules.
modules=(virtio_pci virtio_net igb e1000e crc32_generic crc32c_generic rdma_rxe rdma_ucm tcp_dctcp
    veth bridge bonding 8021q vxlan geneve ip_gre ip6_gre ipip ip6_tunnel sit sctp sch_htb sch_tbf sch_ingress cls_bpf)
installed=root/lib/modules/$release
mkdir -p root/{bin,dev,proc,run,sbin,sys,tmp} "$installed"
for module in "${modules[@]}"; do
    modprobe --config /dev/null --dirname package --set-version "$release" --show-depends --quiet "$module" || true
done | awk '$1 == "insmod" { print $2 }' | sort -u | xargs cp --target-directory "$installed"
find "$installed" -name '*.xz' -exec xz --decompress {} +
cp package/lib/modules/"$release"/modules.{order,builtin,builtin.modinfo} "$installed"
depmod --basedir root "$release"

programs=(modprobe ip nstat ethtool setpriv ping rdma rping ib_write_bw ib_read_bw ib_send_bw iperf3)
loaded_late=(/usr/lib/x86_64-linux-gnu/{libibverbs/librxe-*.so,libgcc_s.so.1})
for program in "${programs[@]}"; do
    install -D "$(command -v "$program")" "root/programs/$program"
done
# Busybox's shell would take its own `ip` and `ping` ahead of these.
install "$(command -v dash)" root/programs/sh
ln -s /programs/modprobe root/sbin/modprobe
ldd root/programs/* | grep -o '\s/[^ ]*' | sort -u | xargs cp --parents --dereference -t root \
    "${loaded_late[@]}" /etc/libibverbs.d/rxe.driver
cp "$(command -v busybox)" root/bin
cp "$here/init.sh" root/init

mkdir -p "$image"
cp "$(find package -type f -name 'vmlinuz*' -print -quit)" "$image/kernel"
(cd root && find . | cpio --create --format newc --quiet) >initrd
mv initrd "$image/initrd"
