#!/bin/bash
# A script may use any descriptor. Each is opened, written by the shell and a child, and closed.
ulimit -S -n 1024
for ((i = 0; i < 30000; i++)); do :; done
echo started
for number in {3..9} {256..1023}; do
	eval "exec $number>file; echo $number >&$number; exec $number>&-"
	read -r written <file || written=nothing
	[[ $written == "$number" ]] || echo "descriptor $number: $written"
done

exec 768>kept
(echo subshell >&768)
bash -c 'echo child >&768'
flock --nonblock 768 && echo locked
exec 768>&-
cat kept
echo finished
