#!/bin/bash
# Debian's Redis, which links jemalloc: threads that free memory, and a fork that saves the data.
set -e
ln -s /usr/bin/redis-check-rdb redis-server
./redis-server --port 0 --unixsocket socket --save '' --enable-debug-command yes >log &
ask() { redis-cli -s socket "$@"; }
until ask ping &>/dev/null; do sleep 0.05; done
ask info memory | grep -o 'mem_allocator:jemalloc'
ask debug populate 100000
ask bgsave
until [[ $(ask info persistence) == *rdb_bgsave_in_progress:0* ]]; do sleep 0.05; done
ask flushdb async
ask debug reload nosave
ask debug digest
ask shutdown
wait $!
echo finished
