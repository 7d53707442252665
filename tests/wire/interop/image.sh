#!/usr/bin/env bash
# Makes a guest's `kernel` and `initrd` in the folder given. The kernel is Debian's, and is not
# installed. The programs are this machine's.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin
here=$(dirname "$(realpath "$0")")
image=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

apt-get -o APT::Sandbox::User="$(id -un)" download -qq "$(apt-cache depends linux-image-amd64 | sed -n 's/^ *Depends: //p')"
dpkg-deb --extract ./*.deb package
[ -d package/lib ] || ln -s usr/lib package/lib
release=$(ls package/lib/modules)
depmod --basedir package "$release"

# Soft-RoCE asks for a CRC by name when a link is added, on kernels where that is a module.
modules=(virtio_pci virtio_net crc32_generic rdma_rxe rdma_ucm tcp_dctcp)
mkdir -p root/{bin,dev,proc,sys,tmp,modules}
for module in "${modules[@]}"; do
    modprobe --dirname package --set-version "$release" --show-depends --quiet "$module" || true
done | awk '$1 == "insmod" { print $2 }' | sort -u | xargs cp --target-directory root/modules
mkdir -p root/lib/modules
mv root/modules "root/lib/modules/$release"
cp package/lib/modules/"$release"/modules.{order,builtin,builtin.modinfo} "root/lib/modules/$release"
depmod --basedir root "$release"
echo "${modules[@]}" >root/modules

programs=(modprobe ip rdma rping ib_write_bw ib_read_bw ib_send_bw iperf3)
loaded_late=(/usr/lib/x86_64-linux-gnu/{libibverbs/librxe-*.so,libgcc_s.so.1})
for program in "${programs[@]}"; do
    install -D "$(command -v "$program")" "root/programs/$program"
done
ldd root/programs/* | grep -o '\s/[^ ]*' | sort -u | xargs cp --parents --dereference -t root \
    "${loaded_late[@]}" /etc/libibverbs.d/rxe.driver
cp "$(command -v busybox)" root/bin
cp "$here/init.sh" root/init

mkdir -p "$image"
cp "package/boot/vmlinuz-$release" "$image/kernel"
(cd root && find . | cpio --create --format newc --quiet) >initrd
mv initrd "$image/initrd"
