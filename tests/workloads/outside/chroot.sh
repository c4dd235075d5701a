#!/bin/bash
# Runs a dynamic program and a static one in a root that holds only what they need.
for ((i = 0; i < 40000; i++)); do :; done
echo started
mkdir root
ldd /bin/dash | grep -oE '/lib[^ ]*/(libc|ld-)[^ /]*' |
	xargs cp --parents --target-directory root /bin/dash /bin/busybox
chroot root /bin/dash -c 'echo /*; /bin/dash -c "echo child"; /bin/busybox echo static'
/bin/busybox chroot root /bin/dash -c 'echo past libc'
echo "finished with $?"
