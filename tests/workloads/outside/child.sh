#!/bin/bash
# Computes a little, then runs its arguments as a child.
for ((i = 0; i < 40000; i++)); do :; done
echo started
"$@"
echo "finished with $?"
