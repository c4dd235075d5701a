#!/bin/bash
# Starts each argument, a program that cannot load the preload library, by many routes.
for ((i = 0; i < 40000; i++)); do :; done
for program; do
	echo "${program##*/}"
	"$program" shell
	env "$program" env
	echo xargs | xargs "$program"
	PATH=${program%/*}:$PATH timeout 100 "${program##*/}" search
	printf '#!%s\n' "$program" >script && chmod +x script && ./script
	make --silent --file <(printf 'all:\n\t%s make\n' "$program")
	awk -v program="$program" 'BEGIN { system(program " system") }'
	perl -e 'system {$ARGV[0]} @ARGV' "$program" perl
	python3 -Sc 'import subprocess, sys; subprocess.run(sys.argv[1:])' "$program" python
done
echo finished
