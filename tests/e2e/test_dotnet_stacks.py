"""Names and whole stacks in .NET, and what an attach leaves behind."""

import os
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from support.agent import LIBRARIES
from support.dotnet import (ask, build_apphost, dotnet_command, dotnet_host, managed_functions,
                            start_dotnet, traces_in)
from support.host import ALICE
from support.needs import need_root
from support.processes import cpu_seconds, process_state, wait_until
from support.roots import assert_whole
from support.service import Service
from support.stream import describe

CHAIN = ["Chain.First", "Chain.Second", "Chain.Third", "Chain.Fourth", "Chain.Leaf"]
CALLERS = {"Chain.Loop", "Chain.Compare", "Chain.Library", "Chain.Some"}


def assert_no_frame_skipped(samples):
    seen = Counter()
    for sample in samples:
        names = [name for name in managed_functions(sample) if name.startswith("Chain")]
        small = [name for name in names if name in CHAIN]
        if small and sample.whole:
            assert small == CHAIN[:len(small)], describe([sample])
            assert names[0] == "Chain.Main", describe([sample])
            # The comparison and its lambda are small enough to be inlined into the sort.
            caller = names[names.index(CHAIN[0]) - 1]
            assert caller in CALLERS or "<Library>" in caller, describe([sample])
            seen[small[-1]] += 1
    assert seen["Chain.Leaf"] > 20, seen


def assert_named(samples):
    frames = [frame for sample in samples for frame in sample.user_frames
              if frame.kind == "jit" or frame.path.endswith(".dll")]
    assert sum(frame.named for frame in frames) >= 0.97 * len(frames) > 0


def is_made(name):
    return name.startswith("MadeBy") or name == "[anonymous code]"


def sample_chain(profd, target, seconds=0.2, **options):
    recording = profd.attach(target.pid, **options)
    target.wait_for_cpu(seconds)
    return recording.stop()


@pytest.mark.narrow("ptrace")
def test_attach_to_a_process_with_no_settings(sampler, processes):
    target = start_dotnet(processes, *dotnet_command("Chain", "all", 0))
    profile = sample_chain(sampler, target, sampler.seconds_for(1500))
    assert_whole(profile.samples, 0.99)
    assert_no_frame_skipped(profile.samples)
    assert_named(profile.samples)
    assert any(sample.has_chain("Chain.Handlers", "Chain.Some") for sample in profile.samples)
    assert ".NET" not in "".join(profile.notes)
    assert not traces_in(target.pid)


@pytest.mark.collectors("bpf", "perf")
def test_record_names_code_from_the_start(sampler):
    profile = sampler.record(*dotnet_command("Chain", "all", 1))
    assert_whole(profile.samples, 0.99)
    assert_no_frame_skipped(profile.samples)
    assert_named(profile.samples)
    assert not list(Path("/tmp").glob(f"*-{profile.samples[-1].process.pid}.*"))


@pytest.mark.collectors("bpf")
def test_precompiled_code_is_named_and_unwound(sampler, processes):
    """Without tiers, the library's methods are never compiled again."""
    target = start_dotnet(processes, *dotnet_command("Chain", "library", 0),
                          DOTNET_TieredCompilation="0")
    profile = sample_chain(sampler, target, sampler.seconds_for(1500))
    assert_whole(profile.samples, 0.99)
    assert_named(profile.samples)
    assert profile.share("Chain.Main", "Chain.Library") > 0.8
    assert any(name.startswith("System.Number.") for sample in profile.samples
               for name in sample.functions)


@pytest.mark.parametrize("through", ["apphost", "script"])
def test_record_a_program_of_any_name(profd, tmp_path, through):
    command = ["env", f"DOTNET_ROOT={dotnet_host().parent}", build_apphost("Chain", tmp_path)]
    if through == "script":
        command = ["sh", "-c", '"$@"; true', "sh", *command]
    recording = profd.launch(*command, "small", 0)
    recording.process.wait_for("ready")
    pid = recording.process.pid
    while children := Path(f"/proc/{pid}/task/{pid}/children").read_text():
        pid = int(children.split()[0])
    wait_until(lambda: traces_in(pid), "it lists its code")
    goal = cpu_seconds(pid) + 0.4
    wait_until(lambda: cpu_seconds(pid) > goal, "it has computed")
    wait_until(lambda: traces_in(pid) == ["a session"], "it has one session, and no jitdump")
    recording.process.popen.stdin.close()
    assert_no_frame_skipped(recording.finish().under(*CHAIN))
    assert not list(Path("/tmp").glob(f"*-{pid}.*"))


def test_a_command_that_outlives_the_recording_is_left_alone(profd):
    recording = profd.launch(*dotnet_command("Events"), duration="1s")
    recording.process.wait_for("waiting for")
    pid = int(recording.process.stderr.partition("(pid ")[2].partition(")")[0])
    assert ask(recording.process, "throw") == "250"
    wait_until(lambda: not traces_in(pid), "its session has ended")
    recording.process.popen.stdin.close()
    recording.finish()


def test_recordings_have_a_session_each_which_ends_when_they_are_killed(profd, processes):
    """The process is idle, so the runtime would not notice a closed socket by itself."""
    target = start_dotnet(processes, *dotnet_command("Events"))
    killed, other = (profd.attach(target.pid) for _ in range(2))
    wait_until(lambda: traces_in(target.pid) == ["a session"] * 2, "both rundowns are over")
    os.killpg(killed.process.pid, signal.SIGKILL)
    wait_until(lambda: traces_in(target.pid) == ["a session"], "one session has ended")
    ask(target, "divide")
    assert other.stop().under("Shop.Events.Divide")
    assert not traces_in(target.pid)


def test_a_stopped_profd_holds_up_neither_the_compiler_nor_the_exit(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Events"))
    recording = profd.attach(target.pid)
    os.killpg(recording.process.pid, signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "profd has stopped")
    assert ask(target, "flood") == "3000"
    target.popen.stdin.close()
    target.wait()
    os.killpg(recording.process.pid, signal.SIGCONT)
    assert recording.finish().under("Shop.Events.Flood")


def test_precompiled_code_that_is_first_used_later_is_named(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Events"), DOTNET_TieredCompilation="0")
    recording = profd.attach(target.pid, frequency=999)
    ask(target, "divide")
    samples = recording.stop().under("Shop.Events.Divide")
    assert_whole(samples, 0.99)
    assert_named(samples)
    inside = [sample for sample in samples
              if any(name.startswith("System.Numerics.BigInteger") for name in sample.functions)]
    assert len(inside) > 0.8 * len(samples)


@pytest.mark.parametrize("clocks", [[], ["--monotonic", "-50", "--boottime", "5000"]],
                         ids=["plain", "time namespace"])
def test_methods_that_share_an_address_get_their_own_names(profd, processes, clocks):
    """Each is gone before the runtime has told of it."""
    if clocks:
        need_root("to make a time namespace")
    wrapper = ["unshare", "--time", "--fork", *clocks] if clocks else []
    target = start_dotnet(processes, *wrapper, *dotnet_command("Events"))
    child = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text()
    recording = profd.attach(int(child or target.pid), frequency=999)
    wait_until(lambda: len(traces_in(int(child or target.pid))) == 1, "the rundown is over")
    ask(target, "recycle")
    pairs = Counter()
    for sample in recording.stop().under("Shop.Events.Spin"):
        names = managed_functions(sample)
        if len(names) > 2 and names[-2] == "Shop.Events.Spin" and is_made(names[-1]):
            pairs[names[-3].removeprefix("Shop.Events."), names[-1].removeprefix("MadeBy")] += 1
    assert not pairs["Apple", "Banana"] and not pairs["Banana", "Apple"], pairs
    assert pairs["Apple", "Apple"] + pairs["Banana", "Banana"] > 0.9 * pairs.total() > 50, pairs


@pytest.mark.collectors("bpf")
def test_stacks_are_whole_when_the_memory_is_gone(sampler, processes):
    """The samples wait until the process has exited. Yama closes its memory just as well."""
    target = start_dotnet(processes, *dotnet_command("Chain", "all", 0))
    recording = sampler.attach(target.pid, frequency=499)
    recording.process.signal(signal.SIGSTOP)
    target.wait_for_cpu(0.15)
    target.popen.stdin.close()
    target.wait()
    recording.process.signal(signal.SIGCONT)
    samples = recording.finish().samples
    small = [sample for sample in samples if set(CHAIN) & set(sample.functions)]
    assert small
    assert_whole(small, 0.99)
    assert_named(small)


def test_a_dump_names_methods_and_leaves_nothing(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Events"))
    wait_until(lambda: process_state(target.pid) == "S", "it waits for its input")
    text = profd.run("dump", target.pid).stdout
    assert "Shop.Events.Main" in text and "ReadLine" in text
    assert not traces_in(target.pid)


@pytest.mark.parametrize("setting", ["1", "2", "3"])
def test_the_users_own_files_are_read_and_left_alone(profd, processes, setting):
    target = start_dotnet(processes, *dotnet_command("Chain", "small", 0),
                          DOTNET_PerfMapEnabled=setting, DOTNET_PerfMapStubGranularity="2")
    files = list(Path("/tmp").glob(f"*-{target.pid}.*"))
    for file in files:
        processes.callback(file.unlink)
    before = traces_in(target.pid)
    starts = [file.read_bytes()[:4096] for file in files]
    assert sample_chain(profd, target).under(*CHAIN)
    assert [file.read_bytes()[:4096] for file in files] == starts
    assert files and traces_in(target.pid) == before


@pytest.mark.parametrize("setting", ["1", "2"])
def test_record_keeps_a_jitdump_that_the_command_asks_for(profd, setting):
    profile = profd.record("env", f"DOTNET_PerfMapEnabled={setting}",
                           *dotnet_command("Chain", "small", 0.3))
    pid = profile.samples[-1].process.pid
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    Path(f"/tmp/jit-{pid}.dump").unlink()


def test_a_jitdump_that_the_runtime_no_longer_writes_is_not_replaced(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Chain", "small", 0))
    dump = Path(f"/tmp/jit-{target.pid}.dump")
    processes.callback(dump.unlink, missing_ok=True)
    dump.write_bytes(b"the user's")
    assert sample_chain(profd, target).under(*CHAIN)
    assert dump.read_bytes() == b"the user's"


def test_a_process_without_diagnostics_gets_a_note(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Chain", "small", 0),
                          DOTNET_EnableDiagnostics="0")
    profile = sample_chain(profd, target)
    assert profile.samples and "DOTNET_EnableDiagnostics=0" in "".join(profile.notes)
    refusal = profd.run("attach", "-e", "gc", target.pid, status=1)
    assert "DOTNET_EnableDiagnostics=0" in refusal.stderr


def test_runtime_none_leaves_the_process_alone(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Events"))
    recording = profd.attach(target.pid, runtime="none")
    ask(target, "throw")
    assert not traces_in(target.pid)
    recording.stop()


def test_a_stopped_process_is_asked_for_nothing(profd, processes):
    target = start_dotnet(processes, *dotnet_command("Events"))
    target.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(target.pid) == "T", "it has stopped")
    assert "gave no answer" in "".join(profd.attach(target.pid).stop().notes)
    target.signal(signal.SIGCONT)
    # The runtime answers in order, so this attach comes after all that the first one sent.
    assert not profd.attach(target.pid).stop().notes
    assert not traces_in(target.pid)


def test_a_container_that_cannot_see_profd(profd, processes):
    """It has its own pids, network and /tmp, and nothing where profd's libraries lie."""
    need_root("to make namespaces")
    host, assembly = dotnet_command("Events")
    script = f"""exec 3<{host.parent} 4<{assembly.parent}
        mount -t tmpfs none /mnt && mkdir /mnt/dotnet /mnt/app
        mount -c --bind /proc/self/fd/3 /mnt/dotnet && mount -c --bind /proc/self/fd/4 /mnt/app
        mount -t tmpfs none {LIBRARIES} && mount -t tmpfs none /tmp && cd / &&
        exec env -u TMPDIR /mnt/dotnet/dotnet /mnt/app/Events.dll"""
    outer = start_dotnet(processes, "unshare", "--mount", "--net", "--pid", "--fork",
                         "--mount-proc", "sh", "-c", script)
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    files = set(os.listdir(f"/proc/{pid}/root/tmp"))
    first, second = (profd.attach(pid, events="exception") for _ in range(2))
    ask(outer, "throw")
    for profile in first.stop(), second.stop():
        throws = profile.named("exception_throw")
        assert len(throws) == 250
        assert all(throw.has_chain("Shop.Events.Throw", "Shop.Events.Refuse") for throw in throws)
    wait_until(lambda: not traces_in(pid), "the library has left")
    assert set(os.listdir(f"/proc/{pid}/root/tmp")) == files


def test_a_users_program_is_named_through_the_service(host):
    """The source tree may be closed to the user, who therefore gets a copy of the runtime."""
    Service(host)
    program, assembly = dotnet_command("Chain")
    for part in "host", "shared/Microsoft.NETCore.App":
        shutil.copytree(program.parent / part, host.folder / "bin" / part)
    host.install(assembly.with_suffix(".runtimeconfig.json"))
    alice = host.log_in(ALICE)
    recording = alice.profd.launch(host.install(program), host.install(assembly), "all", 1)
    profile = recording.finish()
    assert "service" in recording.process.stderr
    assert_whole(profile.samples, 0.99)
    assert_no_frame_skipped(profile.samples)
    assert_named(profile.samples)


def test_roots_recording_through_the_service_says_why_it_has_no_names(host, processes):
    Service(host)
    target = start_dotnet(processes, *dotnet_command("Chain", "small", 0))
    profile = sample_chain(host.root.profd, target, socket=host.socket)
    assert "the service's worker may not use its socket" in "".join(profile.notes)


@pytest.mark.collectors("bpf", "perf")
def test_a_child_that_ended_unasked_gets_a_note(sampler, processes):
    """profd is stopped for all of the child's life, and ends just after it."""
    shell = processes.start_ready("sh", "-c", 'echo ready; read -r c; "$@"; echo done; read -r c',
                                  "sh", *dotnet_command("Chain", "small", 0.05))
    recording = sampler.attach(shell.pid, frequency=99)
    recording.process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "profd has stopped")
    shell.send()
    shell.wait_for("done")
    recording.process.signal(signal.SIGCONT)
    assert "ended before it could be asked" in "".join(recording.stop().notes)
