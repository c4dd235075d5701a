#!/bin/bash
# under_systemd.sh FOLDER: installs the tree in FOLDER/tree, uses the service as an administrator and
# a user would, and leaves what came of it in FOLDER. See test_systemd.py.
set -euo pipefail
grep -q profd.guest /proc/cmdline
results=$1
# On a busy host, the guest can take longer than the 25 seconds for which systemctl waits.
export SYSTEMD_BUS_TIMEOUT=120
trap 'journalctl -u profd -o short-iso >"$results/journal"; cp /tmp/results/* "$results"' EXIT
trap 'echo "line $LINENO has failed: $BASH_COMMAND"; find . -name "*.log" -exec tail -vn 20 {} +' ERR
mkdir -m 777 /tmp/results
cd /tmp/results

await() {
	local end=$((SECONDS + 120))
	while ((SECONDS < end)); do
		"$@" >/dev/null 2>&1 && return
		sleep 0.1
	done
	echo "gave up waiting for: $*"
	return 1
}
as_user() { setpriv --reuid=61001 --regid=61001 --groups=profd "$@"; }
main_pid() { systemctl show -P MainPID profd; }
has_status() { profd status --json | grep -q "$1"; }

cp -r "$results"/tree/* /
echo "user:x:61001:61001::/:/bin/sh" >>/etc/passwd
echo "user:x:61001:" >>/etc/group
printf '[Service]\nUser=user\nExecStart=/usr/local/bin/spin 600\n' >/etc/systemd/system/demo.service
printf 'continuous = yes\nlisten = 7070\n' >>/etc/profd/profd.conf
echo 1 >/proc/sys/kernel/yama/ptrace_scope
systemd-sysusers profd.conf
systemctl daemon-reload

systemctl start profd.socket demo.service
main_pid >pid-before-first-client
profd status --json >first-status.json
demo=$(systemctl show -P MainPID demo)

as_user profd attach --no-inline -F 199 -d 0.5 -o attach.profd "$demo" 2>attach.log
as_user profd attach --no-inline -F 199 -d 0.5 -o cgroup.profd --cgroup /system.slice 2>/dev/null
as_user profd dump --no-inline --json "$demo" >dump.json
as_user profd query --unit demo -o own-history.profd 2>/dev/null
profd query -o history.profd 2>/dev/null
/busybox wget -q -O scraped.pb.gz \
	"http://x:$(</var/lib/profd/token)@127.0.0.1:7070/debug/pprof/profile?seconds=0.5&unit=demo"

install -m 4755 /usr/local/bin/obedient /usr/local/bin/privileged
printf 'work\nexec /usr/local/bin/privileged\nwork\n' |
	as_user profd record --no-inline --mode none -o events.profd \
		-e page-faults,syscall:getppid,syscalls:sys_enter_getppid,uprobe:libc:getppid \
		obedient >events.out 2>events.log
obedient </dev/null >>events.out

worker=$(sed -n 's/.*"worker_pid": //p' first-status.json)
has_agent() { grep -q memfd:profd-agent "/proc/$worker/maps"; }
has_no_agent() { ! has_agent; }
with_agent=(env LD_PRELOAD="$(find /usr/local -name libprofd-preload.so)" PROFD_CRASH_HANDLER=1)
await has_agent | as_user "${with_agent[@]}" crasher write_null 1 cue >/dev/null || true
mv /var/lib/profd/crashes/*.json crash.json
await has_no_agent
chmod 700 /usr/local/bin/guarded_server
await has_agent | "${with_agent[@]}" guarded_server 61001 >/dev/null || true
stat -c %u /var/lib/profd/crashes/*.json >server-crash-owner
cp /var/lib/profd/crashes/*.json server-crash.json

mkfifo /tmp/cues
exec {cues}<>/tmp/cues
setpriv --reuid=61001 --regid=61001 --clear-groups toy_jit map 600 <&$cues >/tmp/toy-output &
toy=$!
toy_ticks() {
	local fields
	read -ra fields </proc/$toy/stat
	echo $((fields[13] + fields[14]))
}
toy_has_reached() { (($(toy_ticks) >= $1)); }
# A reader's first answer may come too late in the guest, so a window with cut stacks is passed over.
history_is_whole() {
	local since=$EPOCHREALTIME
	await toy_has_reached $(($(toy_ticks) + 100))
	profd query --since "@$since" --pid $toy -o jit-history.profd 2>jit-history.log &&
		grep -q first_inner jit-history.log && grep -qE ' (9.|100)\...% whole' jit-history.log
}
await grep -q ready /tmp/toy-output
echo >&$cues
await history_is_whole
as_user profd attach --no-inline -F 99 -d 1 -o jit.profd $toy 2>jit.log
kill $toy

echo "frequency = fast" >>/etc/profd/profd.conf
systemctl reload profd 2>/dev/null || echo refused >bad-reload
sed -i 's/= fast/= 199\nunits = demo/' /etc/profd/profd.conf
systemctl reload profd
await has_status '"frequency": 199'

printf 'cgroups = /sys/fs/cgroup/system.slice/demo.service/\nlisten = 0.0.0.0:7070\n' \
	>/etc/profd/profd.conf
systemctl reload profd
await has_status 0.0.0.0:7070
await has_status '"frequency": 49'
await profd query --since "@$EPOCHREALTIME" -o chosen-cgroup.profd

main_pid >killed-pid
systemctl kill --kill-whom=main --signal=KILL profd
await has_status '"recording": true'
profd status --json >last-status.json
profd query --unit demo -o history-after-kill.profd 2>/dev/null
systemctl stop profd
systemctl show -p Result -p NRestarts profd >result
