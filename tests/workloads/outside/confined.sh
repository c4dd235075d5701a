#!/bin/bash
# Runs children in new namespaces, in another root, and with fewer rights.
for ((i = 0; i < 40000; i++)); do :; done
inside() {
	echo "$*"
	"$@" /bin/sh -c 'id -u | cat; exit 3'
	echo "status $?"
}
inside unshare --user --map-root-user
inside unshare --pid --fork --mount-proc
inside unshare --net --ipc --uts
inside unshare --time --fork --monotonic 100000
inside setpriv --reuid 61001 --regid 61001 --clear-groups --no-new-privs
inside setpriv --reuid 61001 unshare --user --map-root-user
inside bwrap --unshare-all --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib \
	--symlink usr/lib64 /lib64
inside setarch --addr-no-randomize
inside env --ignore-environment
echo finished
