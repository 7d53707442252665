#!/usr/bin/env bash
# qemu.sh FOLDER: makes FOLDER/qemu, which runs a QEMU that can emulate igb. That is the machine's own
# from version 8 on, and otherwise its suite's backport, which is unpacked and not installed.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
folder=$(realpath -m "$1")
mkdir -p "$folder"
command='exec qemu-system-x86_64 "$@"'

if ! qemu-system-x86_64 -device help | grep '"igb"' >/dev/null; then
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)-backports
    # shellcheck source=tests/wire/guest/suite.sh
    source "$here/suite.sh"
    from_suite apt-get -qq download qemu-system-x86 qemu-system-common qemu-system-data seabios
    rm -rf "$folder/backport"
    for package in ./*.deb; do dpkg-deb --extract "$package" "$folder/backport"; done
    # shellcheck disable=SC2016
    command='usr=$(dirname "$0")/backport/usr
QEMU_MODULE_DIR=$usr/lib/x86_64-linux-gnu/qemu exec "$usr/bin/qemu-system-x86_64" -L "$usr/share/qemu" -L "$usr/share/seabios" "$@"'
fi
printf '#!/bin/sh\n%s\n' "$command" >"$folder/qemu"
chmod +x "$folder/qemu"
