#!/bin/bash
# Tools that preload a library of their own, trace their child, or simulate it.
for ((i = 0; i < 40000; i++)); do :; done
echo started
fakeroot sh -c 'touch file; chown 12:34 file; stat --format %u:%g file'
stdbuf --output=L sed 's/buffered/by line/' <<<buffered
strace --follow-forks --output trace sh -c '/bin/echo traced; exit 4'
echo "status $?"
# Its tools are static programs.
PROFD_TRUSTED_LAUNCHERS=1 valgrind --quiet --leak-check=full --error-exitcode=9 /bin/echo simulated
echo "finished with $?"
