#!/bin/sh
# embed_page.sh BODY STYLE FIRST_SCRIPT MODULE...: prints the page's files as C. The modules become
# one, in the order given, so no two may have the same name at their top level.
set -eu

as_array() {
	echo "const char $1[] = {"
	od -An -v -td1 | sed -E 's/(-?[0-9]+)/\1,/g'
	echo '0 };'
}

echo '#include "analysis/viewer/page_parts.h"'
as_array page_body <"$1"
as_array page_style <"$2"
as_array page_first_script <"$3"
shift 3
sed -e '/^import .*;$/d' -e '/^import /,/;$/d' -e 's/^export //' "$@" | as_array page_script
