#!/bin/bash
# Talks through a pipe to the sshd in $1, which lets nobody in. Its child for the key exchange is
# under a seccomp filter that kills, and both programs close the descriptors that they do not know.
ssh-keygen -q -t ed25519 -N '' -f host
echo "local $(<host.pub)" >known
cat >config <<END
HostKey $PWD/host
AuthorizedKeysFile none
AuthenticationMethods publickey
END
ssh -F none -i host -o UserKnownHostsFile=known -o BatchMode=yes -o IdentitiesOnly=yes \
	-o KexAlgorithms=sntrup761x25519-sha512@openssh.com -o ProxyCommand="$1 -i -f config -E log" \
	local true 2>&1
