"""Node.js and Java, which write perf maps: under `record`, and attached to with and without one."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from support import WORKLOADS
from support.java import jvm_program
from support.namespace import CONTAINER
from support.needs import need_root, need_tools
from support.processes import wait_until
from support.roots import assert_whole
from support.stream import seconds

SCRIPT = WORKLOADS / "split.js"


@pytest.fixture
def java(workload):
    need_tools("java", "javac")
    return ["java", "-cp", workload("Churn.java", name="Churn.class").parent, "Churn"]


def named_share(profile):
    """Of the frames in compiled code, those that the runtime's list has."""
    frames = [frame for sample in profile.samples for frame in sample.stack if frame.kind == "jit"]
    return sum(frame.named or frame.function == "Interpreter" for frame in frames) / len(frames)


def remove_map(processes, target):
    processes.callback(Path(f"/tmp/perf-{target.pid}.map").unlink, missing_ok=True)


def test_node_under_record(profd, collector, tmp_path):
    need_tools("node")
    recording = profd.launch("node", SCRIPT, 1.5, collector=collector, frequency=999)
    profile = recording.finish()

    assert "added --perf-basic-prof" in recording.process.stderr
    assert_whole(profile.samples, 0.99)
    assert named_share(profile) >= 0.95
    parts = {name: profile.under(name, "burn") for name in ("seventy", "twenty", "ten")}
    total = sum(map(seconds, parts.values()))
    assert seconds(parts["seventy"]) / total == pytest.approx(0.7, abs=0.08)
    assert seconds(parts["twenty"]) / total == pytest.approx(0.2, abs=0.05)
    places = [frame.places[0] for frame in parts["seventy"][0].user_frames]
    assert ("seventy", str(SCRIPT), 0) in places, "a perf map does not tell which line ran"
    lines = profd.run("report", "--lines", "-n", "all", recording.path).stdout
    assert set(re.findall(r"split\.js:(\S+) +\[jit\]", lines)) == {"?"}
    assert "includes what its runtime has inlined" in lines
    assert not list(tmp_path.glob("isolate-*"))
    assert not Path(f"/tmp/perf-{profile.samples[0].process.pid}.map").exists()


def test_java_under_record(profd, collector, java):
    recording = profd.launch(*java, 1.5, collector=collector, frequency=999)
    profile = recording.finish()

    assert "-XX:+PreserveFramePointer" in recording.process.stderr
    assert_whole(profile.samples, 0.99)
    assert named_share(profile) >= 0.95
    assert seconds(sample for sample in profile.samples
                   if {"Churn.burn", "Churn.churn"} & set(sample.functions)) > 1
    assert {frame.named for sample in profile.samples for frame in sample.stack
            if frame.function == "Interpreter"} == {False}
    assert not Path(f"/tmp/perf-{profile.samples[0].process.pid}.map").exists()


def test_a_wait_in_interpreted_java_blames_no_other_function(profd, workload):
    need_tools("java", "javac")
    folder = workload("Nap.java", name="Nap.class").parent
    recording = profd.launch("java", "-cp", folder, "Nap", mode="wall")
    [tid] = {sample.thread.tid for sample in recording.finish().samples
             if any(name.startswith("JVM_Sleep") for name in sample.functions)}
    assert profd.report(recording.path, thread=tid)["waits"][0]["function"] == "Interpreter"


def sweepers_of(recording):
    """A copy of profd has its arguments."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if ((process / "comm").read_text() == "profd-sweeper\n"
                    and bytes(recording.path) in (process / "cmdline").read_bytes()):
                found.append(process)
    return found


@pytest.fixture(params=[8, 25, "own", pytest.param(21, marks=pytest.mark.full),
                        pytest.param(11, marks=pytest.mark.full)])
def any_java(request):
    need_tools("java")
    return "java" if request.param == "own" else jvm_program(request.param)


@pytest.mark.parametrize("through", [[], ["sh", "-c", '"$@"', "sh"]], ids=["direct", "script"])
def test_every_jvm_treats_its_flags_as_it_does_alone(profd, processes, any_java, through):
    options = ["--runtime", "java"] if through else []
    # A good one, a typing error, and one that has to be unlocked.
    for flag, status in ("-Xint", 0), ("-XX:+UseSerialGc", 1), ("-XX:+DebugNonSafepoints", 1):
        command = [*through, any_java, flag, "-version"]
        alone = processes.run(*command, status=status)
        run = profd.run("record", "--mode", "none", *options, "--", *command, status=status)
        assert run.stdout == alone.stdout and alone.stderr in run.stderr
        assert through or "Picked up" not in run.stderr


def test_flags_that_the_user_has_unlocked_stay_so(profd):
    need_tools("java")
    environment = os.environ | {"JAVA_TOOL_OPTIONS": "-XX:+UnlockDiagnosticVMOptions"}
    profd.run("record", "--mode", "none", "--", "java", "-XX:+DebugNonSafepoints", "-version",
              env=environment)


def test_java_that_a_script_starts_is_asked_for_names(profd, java):
    profile = profd.record("sh", "-c", '"$@"; true', "sh", *java, 1.5, runtime="java",
                           frequency=999)
    assert_whole(profile.samples, 0.99)
    assert named_share(profile) >= 0.95
    assert not profile.notes
    for pid in {sample.process.pid for sample in profile.samples}:
        assert not Path(f"/tmp/perf-{pid}.map").exists()


def test_a_node_that_refuses_the_flags_gets_none(profd, tmp_path):
    old = tmp_path / "node"
    old.write_text('#!/bin/sh\n[ -z "$NODE_OPTIONS" ] || exit 9\necho ran\n')
    old.chmod(0o755)
    run = profd.run("record", "--", old)
    assert run.stdout == "ran\n" and "too old" in run.stderr


def test_node_runs_where_it_could_write_no_map(profd, processes):
    need_tools("node")
    need_root("to make /tmp read-only")
    script = ('mount --bind /tmp /tmp && mount -o remount,ro,bind /tmp && '
              'exec "$0" record -o - -- node -e "process.exitCode = 7" >/dev/null')
    processes.run("unshare", "--mount", "sh", "-c", script, profd.program, status=7)


def test_java_is_silent_where_it_could_write_no_map(profd, processes):
    need_tools("java")
    need_root("to make /tmp read-only")
    script = 'mount -o bind,ro /tmp /tmp && exec "$0" record -o - -- java -version >/dev/null'
    run = processes.run("unshare", "--mount", "sh", "-c", script, profd.program)
    assert "Runtime Environment" in run.stderr and "Failed to create" not in run.stderr


@pytest.mark.parametrize("command", ["node -p 7", "java -version"])
def test_another_users_stale_maps_do_no_harm(profd, processes, command):
    """The overlay keeps the maps out of the real /tmp. Root gives up its right to write them."""
    need_tools(command.split()[0])
    need_root("to make namespaces")
    script = ("mount -t tmpfs none /mnt && mkdir /mnt/upper /mnt/work && mount -t overlay "
              "-o lowerdir=/tmp,upperdir=/mnt/upper,workdir=/mnt/work none /tmp && cd /tmp && "
              "maps=$(seq -f perf-%g.map 200) && touch $maps && chown nobody $maps && "
              f'setpriv --bounding-set -dac_override "$0" record -o /dev/null -- {command}')
    run = processes.run(*CONTAINER, "sh", "-c", script, profd.program)
    assert "Failed to create" not in run.stdout + run.stderr


def test_short_children_of_a_script_leave_nothing(profd, tmp_path):
    """Each has a worker, and a folder that is not the command's."""
    need_tools("node")
    (tmp_path / "inner").mkdir()
    program = "new worker_threads.Worker('', {eval: true}), process.pid"
    recording = profd.launch("sh", "-c", f'cd inner; for i in 1 2 3; do node -p "{program}"; done',
                             runtime="node")
    recording.finish()
    maps = [Path(f"/tmp/perf-{int(pid)}.map") for pid in recording.process.stdout.split()]
    assert len(maps) == 3
    wait_until(lambda: not any(map(Path.exists, maps)) and not list(tmp_path.glob("**/isolate-*")),
               "their files are gone")


@pytest.mark.parametrize("runtime", ["node", "java"])
def test_a_killed_profd_leaves_no_map(profd, java, tmp_path, runtime):
    need_tools("node")
    command = [*java, 1000] if runtime == "java" else ["node", SCRIPT]
    recording = profd.launch(*command)
    recording.process.wait_for("ready")
    own = recording.process.pid
    pid = int(Path(f"/proc/{own}/task/{own}/children").read_text().split()[0])
    recording.process.signal(signal.SIGKILL)
    recording.process.wait(-signal.SIGKILL)
    os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not sweepers_of(recording), "the sweeper has gone with the command")
    assert not Path(f"/tmp/perf-{pid}.map").exists()
    assert not list(tmp_path.glob("isolate-*"))


@pytest.mark.collectors("bpf")
def test_node_code_that_cannot_be_read_loses_no_frame_from_a_whole_stack(sampler, processes):
    """The samples wait until node has gone. The leaf is little more than its prologue."""
    need_tools("node")
    program = """function leaf(x) { return x + 1 }
        function middle(x) { return leaf(x) + leaf(x) | 0 }
        for (let i = 0; ; i++) { middle(i & 255); if (i == 3e7) console.log("ready") }"""
    target = processes.start_ready("node", "--perf-basic-prof", "--no-turbo-inlining",
                                   "-e", program)
    remove_map(processes, target)
    recording = sampler.attach(target.pid, frequency=499)
    recording.process.signal(signal.SIGSTOP)
    target.wait_for_cpu(0.15)
    target.signal(signal.SIGKILL)
    target.wait(-signal.SIGKILL)
    recording.process.signal(signal.SIGCONT)
    leaves = [sample for sample in recording.finish().samples if "leaf" in sample.functions]
    assert leaves and all("middle" in sample.functions for sample in leaves if sample.whole)


def test_node_that_starts_node(profd):
    """Until its exec a child is a copy of node, whose end must not cost the new one its map."""
    need_tools("node")
    starter = f"for (let i = 0; i < 6; i++) child_process.spawnSync('node', ['{SCRIPT}', '0.1'])"
    profile = profd.record("node", "-e", starter, frequency=4999)

    assert not [note for note in profile.notes if "no names" in note]
    assert len({sample.process.pid for sample in profile.under("burn")}) == 6
    for pid in {sample.process.pid for sample in profile.samples}:
        assert not Path(f"/tmp/perf-{pid}.map").exists()


def test_log_that_the_user_asked_a_short_run_for_is_kept(profd, tmp_path):
    need_tools("node")
    profd.record("node", "--prof", "-e", "", mode="none")
    assert list(tmp_path.glob("isolate-*"))


@pytest.mark.parametrize("through", ["env", "script"])
@pytest.mark.parametrize("length", [0, 0.5])
def test_map_that_the_user_asked_node_for_is_kept(profd, tmp_path, through, length):
    need_tools("node")
    flags = "--perf-basic-prof --interpreted-frames-native-stack"
    (tmp_path / "script").write_text(f'NODE_OPTIONS="{flags}" "$@"; true')
    starter = ["env", f"NODE_OPTIONS={flags}"] if through == "env" else ["sh", "script"]
    program = f"while (process.uptime() < {length}); process.pid"
    recording = profd.launch(*starter, "node", "-p", program, runtime="node")
    recording.finish()
    Path(f"/tmp/perf-{int(recording.process.stdout)}.map").unlink()


def test_short_run_leaves_nothing(profd, tmp_path):
    need_tools("node")
    recording = profd.launch("env", "node", "-p", "process.pid")
    recording.finish()
    assert not Path(f"/tmp/perf-{int(recording.process.stdout)}.map").exists()
    assert not list(tmp_path.glob("isolate-*"))


def test_map_that_the_user_asked_java_for_is_kept(profd, java):
    flags = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
    profile = profd.record("env", f"JDK_JAVA_OPTIONS={flags}", *java, 0.2)
    Path(f"/tmp/perf-{profile.samples[-1].process.pid}.map").unlink()


def test_flags_can_be_left_out(profd):
    need_tools("node")
    recording = profd.launch("node", "-p", "process.env.NODE_OPTIONS", runtime="none")
    recording.finish()
    assert recording.process.stdout == "undefined\n"


def test_attach_to_node_uses_its_map(profd, processes):
    need_tools("node")
    target = processes.start_ready("node", "--perf-basic-prof", SCRIPT)
    remove_map(processes, target)
    target.wait_for_cpu(0.3)
    recording = profd.attach(target.pid)
    target.wait_for_cpu(0.4)
    profile = recording.stop()

    assert_whole(profile.samples, 0.99)
    assert profile.share("burn") > 0.8
    assert not profile.notes


def test_attach_to_node_without_a_map_names_the_flag(profd, processes):
    need_tools("node")
    target = processes.start_ready("node", SCRIPT)
    recording = profd.attach(target.pid)
    target.wait_for_cpu(0.4)
    profile = recording.stop()

    assert "node --perf-basic-prof" in recording.process.stderr
    assert_whole(profile.samples, 0.99)
    assert named_share(profile) == 0


def test_attach_to_java_names_the_command_that_gives_names(profd, processes, java):
    target = processes.start_ready(*java, 1000)
    remove_map(processes, target)
    target.wait_for_cpu(0.5)
    recording = profd.attach(target.pid)
    recording.process.wait_for(f"jcmd {target.pid} Compiler.perfmap")
    target.wait_for_cpu(0.5)
    processes.run("jcmd", target.pid, "Compiler.perfmap")
    profile = recording.stop()

    assert named_share(profile) > 0.9
    # Without frame pointers few stacks can be proved, but none may claim a false root.
    assert_whole(profile.samples, 0)
    for sample in profile.under("java.util.TreeMap.put"):
        assert not sample.whole or "JavaMain" in sample.functions
