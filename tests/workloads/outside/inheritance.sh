#!/bin/bash
# Prints what a command inherits, and what it hands on to a child.
for ((i = 0; i < 40000; i++)); do :; done
ulimit -S -a
ulimit -H -a
umask
nice
cat /proc/self/{personality,oom_score_adj,timerslack_ns,coredump_filter}
grep -E '^(Sig(Blk|Ign)|TracerPid|NoNewPrivs|Seccomp|Cap|Cpus_allowed|Uid|Gid)' /proc/self/status
echo "children: $(<"/proc/$$/task/$$/children")."
