#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process. It runs each line from its second serial port, and reports the status.
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
export PATH=/programs:/bin

exec </dev/ttyS1 >/dev/ttyS1 2>&1
stty raw -echo
echo "status 0"
# Not in this process, where each orphan that ends would interrupt `read`.
while read -r line; do
    timeout 900 /programs/sh -ec "$line" </dev/null
    echo "status $?"
done </dev/ttyS1 &
wait
