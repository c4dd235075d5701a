#!/bin/bash
# Runs programs under limits that leave room for them and for little else.
for ((i = 0; i < 40000; i++)); do :; done
seq 2000 >numbers
for limit in '-v 12000' '-d 2000' '-f 1' '-f 0' '-n 5' '-s 64' '-l 0' '-i 0'; do
	echo "ulimit $limit"
	(
		# shellcheck disable=SC2086 # The option and its value.
		ulimit $limit
		/bin/sh -c 'tac numbers | tail -n 1'
	)
	echo "status $?"
done
echo finished
