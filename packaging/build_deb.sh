#!/bin/bash
# build_deb.sh FOLDER: builds the Debian package into FOLDER, from a copy of the source.
set -euo pipefail
source=$(dirname "$(readlink -f "$0")")/..
rm -rf "$1/source"
mkdir -p "$1/source"
tar -C "$source" --exclude='./build*' --exclude=.git --exclude=node_modules -c . | tar -C "$1/source" -x
cd "$1/source"

cp -r packaging/debian debian
cp LICENSE debian/copyright
version=$(sed -n "s/^  version: '\(.*\)',/\1/p" meson.build)
cat >debian/changelog <<END
profd ($version) unstable; urgency=medium

  * profd $version.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -R -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END
dpkg-buildpackage --build=binary --no-sign >../build.log 2>&1 || {
	tail -n 50 ../build.log >&2
	exit 1
}
echo "$1/profd_${version}_$(dpkg-architecture --query DEB_HOST_ARCH).deb"
