"""To whoever starts it, `profd record -- COMMAND` behaves as the command does alone."""

import fcntl
import json
import os
import re
import resource
import select
import shlex
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from support import PROFD
from support.host import children
from support.needs import need_root, need_tools
from support.processes import process_state, wait_until
from support.stream import read_profile
from support.terminal import CONTROL_C, Terminal

CONTROL_Z = "\x1a"
# The quickest to start.
RECORD = [PROFD, "record", "--collector", "perf", "--"]
TYPED_RECORD = shlex.join(map(str, RECORD))
MARK = signal.SIGRTMAX
CATCHABLE = sorted(set(map(int, signal.valid_signals()))
                   - {signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP, signal.SIGCHLD, MARK})


class SignalLog:
    """A recorded command that tells which signals it has got."""

    def __init__(self, process):
        self.process = process
        process.wait_for("ready\n")
        self.pid = int(process.stdout.split()[0])
        self._marks = 0

    def settle(self):
        """Signals to profd are passed on in order, so no earlier one comes after this."""
        self._marks += 1
        os.kill(self.process.pid, MARK)
        wait_until(lambda: self.process.stdout.count(f"\n{MARK} ") == self._marks, "it is marked")
        lines = self.process.stdout.splitlines()[1:]
        return [tuple(map(int, line.split())) for line in lines if not line.startswith(f"{MARK} ")]

    def counts(self):
        return Counter(number for number, _ in self.settle())


@pytest.fixture
def start_log(processes, workload):
    def start(*before, after=(), **options):
        log = SignalLog(processes.start(*(before or RECORD), workload("signal_log.c"), *after,
                                        **options))
        processes.callback(end_if_alive, os.pidfd_open(log.pid))
        return log

    return start


def end_if_alive(pidfd):
    if not select.select([pidfd], [], [], 0)[0]:
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    os.close(pidfd)


def send_to_each(pid, number):
    """As systemd ends a unit."""
    for member in [pid, *children(pid)]:
        os.kill(member, number)


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to profd", "to the group"])
@pytest.mark.parametrize("own_group", [[], ["own group"]], ids=str)
def test_each_signal_arrives_once(start_log, send, own_group):
    log = start_log(after=own_group)
    # These cancel each other while they are pending.
    job_control = [signal.SIGCONT, signal.SIGTTIN, signal.SIGTTOU]
    for batch in [set(CATCHABLE) - set(job_control), job_control[:1], job_control[1:]]:
        for number in batch:
            send(log.process.pid, number)
        log.settle()
    assert log.counts() == Counter(CATCHABLE)


def test_signals_to_profd_and_to_the_group_are_told_apart_in_a_flood(start_log):
    log = start_log(start_new_session=True)
    for number in range(600):
        (os.killpg if number % 3 else os.kill)(log.process.pid, signal.SIGRTMIN + number % 2)
    assert log.counts() == {signal.SIGRTMIN: 300, signal.SIGRTMIN + 1: 300}


def test_a_signal_to_each_process_arrives_once(start_log):
    log = start_log()
    # So that a pause of this sender cannot make two signals of it.
    log.process.signal(signal.SIGSTOP)
    send_to_each(log.process.pid, signal.SIGUSR2)
    log.process.signal(signal.SIGCONT)
    assert log.counts() == {signal.SIGUSR2: 1, signal.SIGCONT: 1}


def test_as_the_first_process_of_a_container(processes, workload):
    """Its process group is outside, and so has no number."""
    need_root("to make a pid namespace")
    process = processes.start("sh", "-c", 'trap "" USR2; exec "$@"', "sh", "unshare", "--pid",
                              "--fork", "--mount-proc", *RECORD, workload("signal_log.c"))
    process.wait_for("ready\n")
    profd, = children(process.pid)
    for count in 1, 2:
        os.killpg(process.pid, signal.SIGUSR2)
        os.kill(profd, MARK)
        wait_until(lambda: process.stdout.count(f"\n{MARK} ") == count, "it is marked")
    assert process.stdout.count(f"\n{signal.SIGUSR2:d} ") == 2
    assert os.getpgid(profd) == process.pid
    os.kill(children(profd)[0], signal.SIGKILL)
    process.wait(128 + signal.SIGKILL)


def test_a_queued_signal_keeps_its_value(start_log, processes):
    log = start_log()
    processes.run("/bin/kill", "--queue", 42, "-s", "RTMIN+1", log.process.pid)
    assert log.settle() == [(signal.SIGRTMIN + 1, 42)]


def test_only_profd_goes_by_its_name(start_log):
    """Or `pkill profd` would look like a signal to the group."""
    log = start_log()
    for child in set(children(log.process.pid)) - {log.pid}:
        wait_until(lambda: b"profd" not in Path(f"/proc/{child}/cmdline").read_bytes(), "renamed")
        assert "profd" not in Path(f"/proc/{child}/comm").read_text()


def test_sigusr1_is_profds_with_last(start_log):
    log = start_log(*RECORD[:-1], "--last", "5s", "--")
    log.process.signal(signal.SIGUSR1)
    log.process.wait_for("wrote the last seconds")
    assert not log.counts()


def test_a_signal_for_the_parent_reaches_profds(processes):
    script = 'trap "echo told; exit" USR2; "$@" sh -c \'kill -USR2 $PPID; read -r x\' <&3 & wait'
    processes.start("sh", "-c", "exec 3<&0;" + script, "sh", *RECORD).wait_for("told")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGSEGV,
                                    signal.SIGPIPE, signal.SIGRTMIN], ids=str)
def test_profd_finishes_its_file_and_dies_of_the_commands_signal(processes, tmp_path, number):
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    process = processes.start(*RECORD, "sh", "-c", f"ulimit -c 0; kill -{number} $$",
                              preexec_fn=allow_cores)
    ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, number)
    assert read_profile(tmp_path / "profile.profd").end_time


def test_timeout_ends_the_command_and_the_file_is_whole(processes, tmp_path):
    process = processes.start("timeout", "--preserve-status", 600, *RECORD, "sh", "-c",
                              "trap 'exit 9' TERM; echo ready; while :; do :; done")
    process.wait_for("ready\n")
    process.signal(signal.SIGALRM)
    process.wait(9)
    assert read_profile(tmp_path / "profile.profd").end_time


def test_under_nohup_a_hang_up_ends_nothing(start_log):
    log = start_log("nohup", *RECORD)
    os.killpg(log.process.pid, signal.SIGHUP)
    assert log.counts() == {signal.SIGHUP: 1}
    os.kill(log.pid, signal.SIGKILL)
    log.process.wait(-signal.SIGKILL)
    assert "the recording has ended" not in log.process.stderr


def test_a_pending_alarm_is_the_commands(processes):
    script = "import signal; print(round(signal.getitimer(signal.ITIMER_REAL)[0], -3))"
    run = processes.run(*RECORD, sys.executable, "-c", script,
                        preexec_fn=lambda: signal.alarm(5000))
    assert run.stdout == "5000.0\n"


@pytest.mark.parametrize("closed", [[], [0], [1], [2], [0, 1, 2]], ids=str)
def test_odd_inheritances_are_kept(processes, tmp_path, closed):
    def prepare():
        for number in signal.SIGCHLD, signal.SIGINT, signal.SIGSEGV, signal.SIGTSTP:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGRTMIN})
        resource.setrlimit(resource.RLIMIT_NOFILE, (12, 500))
        os.dup2(0, 9)
        for descriptor in closed:
            os.close(descriptor)

    def inherited(*wrapper):
        process = processes.start(*wrapper, "sleep", 600, preexec_fn=prepare, close_fds=False)

        def find():
            return [pid for pid in [process.pid, *children(process.pid)]
                    if Path(f"/proc/{pid}/wchan").read_text().endswith("nanosleep")
                    and Path(f"/proc/{pid}/comm").read_text() == "sleep\n"]

        pid, = wait_until(find, "the command sleeps")
        folder = Path(f"/proc/{pid}")
        state = (sorted(os.listdir(folder / "fd")), (folder / "limits").read_text(),
                 [line for line in (folder / "status").read_text().splitlines()
                  if line.startswith(("SigBlk", "SigIgn"))])
        os.kill(pid, signal.SIGKILL)
        return state, process.wait(None)

    assert inherited(*RECORD) == inherited()
    assert read_profile(tmp_path / "profile.profd").end_time


def test_what_the_command_closes_is_closed(processes, tmp_path):
    """A reader sees the end, a writer the broken pipe, and a lock is free."""
    (output, its_output), (its_input, input_) = os.pipe(), os.pipe()
    with open(tmp_path / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        script = f"exec sleep 600 <&- >&- {lock.fileno()}>&-"
        process = processes.start(*RECORD, "bash", "-c", script, stdin=its_input,
                                  stdout=its_output, pass_fds=[lock.fileno()])
    os.close(its_output)
    os.close(its_input)

    poller = select.poll()
    poller.register(output, 0)
    poller.register(input_, 0)
    wait_until(lambda: len(poller.poll(0)) == 2, "both pipes have lost their other end")
    with open(tmp_path / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert process.running
    os.close(output)
    os.close(input_)


def test_the_output_may_be_an_inherited_descriptor(processes, tmp_path):
    processes.run("bash", "-c", '"$0" record -o >(cat >piped.profd) -- true; wait $!', PROFD)
    assert read_profile(tmp_path / "piped.profd").end_time


def test_makes_jobserver_reaches_a_recorded_make(processes, tmp_path):
    need_tools("make")
    # Each of the two ends only while the other runs.
    (tmp_path / "Makefile").write_text(f"all:\n\t+{TYPED_RECORD} $(MAKE) a b\n"
                                       "a:\n\techo >fifo\nb:\n\tcat fifo\n")
    os.mkfifo(tmp_path / "fifo")
    assert "jobserver" not in processes.run("make", "-j2").stderr


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP], ids=str)
def test_profd_stops_and_goes_on_with_the_command(start_log, number):
    log = start_log()
    profd = log.process.pid
    for resume in (lambda: os.kill(log.pid, signal.SIGCONT), lambda: os.kill(profd, signal.SIGCONT),
                   lambda: os.killpg(profd, signal.SIGCONT)):
        os.kill(log.pid, number)
        wait_until(lambda: process_state(profd) == "T", "profd has stopped")
        assert os.waitid(os.P_PID, profd, os.WSTOPPED).si_status == number
        resume()
        wait_until(lambda: "T" not in (process_state(profd), process_state(log.pid)), "both run")
        log.settle()
    assert log.counts() == {signal.SIGCONT: 3}

    os.kill(log.pid, number)
    wait_until(lambda: process_state(profd) == "T", "profd has stopped")
    os.kill(log.pid, signal.SIGKILL)
    log.process.wait(-signal.SIGKILL)


def test_a_stop_of_the_group_is_undone_through_profd(start_log):
    log = start_log()
    os.killpg(log.process.pid, signal.SIGSTOP)
    wait_until(lambda: process_state(log.pid) == "T", "the command has stopped")
    log.process.signal(signal.SIGCONT)
    assert log.counts() == {signal.SIGCONT: 1}


def test_a_killed_profd_leaves_the_command_and_nothing_else(start_log):
    log = start_log(PROFD, "record", "--collector", "ptrace", "--")
    helpers = [os.pidfd_open(pid) for pid in children(log.process.pid) if pid != log.pid]
    log.process.signal(signal.SIGKILL)
    assert helpers
    for helper in helpers:
        wait_until(lambda: select.select([helper], [], [], 0)[0], "the helper has exited")
        os.close(helper)
    os.kill(log.pid, signal.SIGUSR1)
    wait_until(lambda: log.process.stdout.splitlines()[1:] == [f"{signal.SIGUSR1:d} 0"], "it lives")


def test_a_reader_that_has_stopped_reading_does_not_make_profd_deaf(processes, tmp_path):
    reading, writing = os.pipe()
    processes.callback(os.close, reading)
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    process = processes.start(*RECORD[:-1], "-o", "-", "--", "echo", "ran", stdout=writing)
    os.close(writing)
    process.wait_for("ran\n")
    wait_until(lambda: process.signal(signal.SIGTERM) or not process.running, "profd has ended")
    process.wait(-signal.SIGTERM)


class Shell(Terminal):
    """What is typed is echoed, so commands print their cues in a form that was not typed."""

    _start = 0

    def expect(self, keys, text):
        """The text must follow the last keys."""
        start = len(self.output) if keys else self._start
        self._start = start
        self.type(keys)
        try:
            wait_until(lambda: text in self.output[start:].lower(), f"the terminal shows {text!r}")
        except TimeoutError:
            pytest.fail(f"no {text!r} in {self.output[start:]!r}")


SHELLS = {"bash": ["bash", "--norc", "+o", "history"], "dash": ["dash", "-i"], "zsh": ["zsh", "-f"]}
STOPPED = {"bash": "stopped", "dash": "stopped", "zsh": "suspended"}
READER = "sh -c 'echo $((6*7)); read -r x; echo got$x; exit 3'"


@pytest.fixture(params=SHELLS)
def shell(request, processes):
    need_tools(request.param)
    shell = Shell(processes, *SHELLS[request.param])
    shell.stopped = STOPPED[request.param]
    return shell


@pytest.fixture
def bash(processes):
    return Shell(processes, *SHELLS["bash"])


def test_control_c_ends_a_loop_of_recordings(shell, tmp_path):
    (tmp_path / "loop").write_text(f"for i in 1 2; do {TYPED_RECORD} {READER}; echo $i >>went_on\n"
                                   "done\n")
    for loop in ". ./loop", "bash loop":
        shell.expect(loop + "\n", "42\r")
        shell.expect(CONTROL_C, "wrote profile.profd")
        shell.expect("echo status$?\n", "status130")
        assert not (tmp_path / "went_on").exists()


def test_control_z_bg_and_fg(shell):
    shell.expect(f"{TYPED_RECORD} {READER}\n", "42\r")
    shell.expect(CONTROL_Z, shell.stopped)
    shell.expect("bg; until jobs -l >list; grep -q 'tty input' list; do sleep .05; done; "
                 "echo $((3*9))x\n", "27x")
    shell.expect("fg; echo status$?\n", "record")
    shell.expect("it\n", "status3")


def test_one_control_z_stops_node(bash):
    """Its prompt reads the key, and stops only itself."""
    need_tools("node")
    bash.expect(f"NODE_REPL_HISTORY= {TYPED_RECORD} node\n", "information.\r\n")
    bash.expect("6*7000\r", "42000")
    bash.expect(CONTROL_Z, "stopped")
    bash.expect("fg; echo status$?\n", "\x1b[0j> ")
    bash.expect("process.exit(4)\r", "status4")


def test_tostop_leaves_a_silent_background_job_running(bash):
    bash.expect(f"stty tostop; {TYPED_RECORD} sh -c 'exit 6' & wait $!; echo status$?\n", "status6")


def test_a_command_that_makes_its_own_group_keeps_the_terminal(bash):
    """`timeout` does, which changes nothing for the first command of a job."""
    bash.expect(f"{TYPED_RECORD} timeout 600 sh -c 'while read -r x; do echo got$x; done'\n",
                "sampling")
    bash.expect("one\n", "gotone")
    bash.expect(CONTROL_Z, "stopped")
    bash.expect("fg; echo status$?\n", "record")
    bash.expect("two\n", "gottwo")
    bash.expect("\x04", "status0")


def test_a_pager_behind_such_a_command_gets_the_terminal_back(bash):
    pager = "sh -c 'read -r x; read -r x </dev/tty; echo got$x'"
    command = ("timeout 600 sh -c 'until [ $(ps -o tpgid= $$) = $PPID ]; do :; done; "
               "echo $((6*7)) >&2; while echo; do sleep .02; done'")
    bash.expect(f"{TYPED_RECORD} {command} | {pager}\n", "42\r")
    bash.expect("it\n", "gotit")
    bash.expect("", "wrote profile.profd")


@pytest.mark.parametrize("key, number", [(CONTROL_C, signal.SIGINT), ("\x1c", signal.SIGQUIT)])
def test_the_terminals_signals_arrive_once(processes, workload, key, number):
    terminal = Shell(processes, *RECORD, workload("signal_log.c"))
    terminal.wait_for("ready\r")
    terminal.expect(key, f"{number:d} 0\r")
    processes.run("stty", "cols", 90, "-F", os.readlink(f"/proc/{terminal.process.pid}/fd/2"))
    terminal.process.signal(MARK)
    terminal.wait_for(f"{MARK} 0\r")
    assert re.findall(r"(\d+) 0\r", terminal.output) == [
        f"{each:d}" for each in (number, signal.SIGWINCH, MARK)]


def test_a_hang_up_that_only_the_session_leader_gets_is_passed_on(processes, tmp_path):
    script = "trap 'exit 8' HUP; echo $((6*7)); while :; do sleep .02; done"
    terminal = Terminal(processes, *RECORD, "sh", "-c", script)
    terminal.wait_for("42\r")
    terminal.hang_up()
    terminal.process.wait(8)
    assert read_profile(tmp_path / "profile.profd").end_time


def test_a_recorded_shell_has_job_control(bash):
    bash.expect(f"PS1='in''ner>' {TYPED_RECORD} bash --norc +o history\n", "inner>")
    bash.expect(f"{READER}\n", "42\r")
    bash.expect(CONTROL_Z, "stopped")
    bash.expect("suspend\n", "record")
    bash.expect("fg; echo status$?\n", "inner>")
    bash.expect("kill -9 %1; disown; exit 5\n", "status5")


def is_whole(report):
    return report.stdout and not json.loads(report.stdout)["cut"]


def test_nothing_is_written_into_a_screen_that_the_command_has_taken(processes, profd):
    script = "stty -icanon -echo; echo drawn; read -r x; echo left; stty sane"
    terminal = Terminal(processes, *RECORD, "sh", "-c", "trap '' TERM;" + script)
    terminal.wait_for("drawn\r\n")
    terminal.process.signal(signal.SIGTERM)
    wait_until(lambda: is_whole(profd.run("report", "--json", status=None)), "the file is whole")
    # Longer than profd waits for any other command.
    with pytest.raises(subprocess.TimeoutExpired):
        terminal.process.popen.wait(1.2)
    terminal.type("\n")
    terminal.process.wait()
    assert "drawn\r\nleft\r\n" in terminal.output and "Wrote" in terminal.output
