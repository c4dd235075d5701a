#!/bin/bash
# A debugger starts a program, stops it at a breakpoint, and lets it finish.
exec gdb -nx -batch -iex 'set debug-file-directory' -ex 'set print inferior-events off' \
	-ex 'set breakpoint pending on' -ex 'break wait3' -ex run -ex delete -ex continue \
	-ex "print \$_exitcode" --args /bin/sh -c '/bin/true; echo child; exit 5'
