"""Right names and whole stacks when a path, an address or a pid is not what it seems."""

import os
import shutil

import pytest

from support.namespace import CONTAINER, PidNamespace, inner_pid, last_descendant
from support.needs import need_root
from support.processes import process_state, wait_for_cpu, wait_until
from support.profd import Sampler
from support.roots import assert_whole
from support.stream import describe, seconds

FIXED_ADDRESSES = ["-no-pie", "-fno-PIE"]
IMPOSTOR = ["-DWORK=toil", "-DREST=doze"]
REUSED_PID = 300


@pytest.fixture(params=["cpu", "wall"])
def mode(request):
    return request.param


@pytest.fixture
def resident(workload):
    return workload("resident.c", *FIXED_ADDRESSES)


@pytest.fixture
def impostor(workload):
    return workload("resident.c", *FIXED_ADDRESSES, *IMPOSTOR)


@pytest.fixture
def namespace(tmp_path):
    with PidNamespace(tmp_path) as inside:
        yield inside


def watch(profd, pid, mode, *, outer_pid=None, **options):
    """Records until the process has computed for a while."""
    recording = profd.attach(pid, mode=mode, frequency=999, **options)
    wait_for_work(outer_pid or pid)
    return recording.stop()


def wait_for_work(pid):
    wait_for_cpu(pid, 0.1)


def assert_resident(profile, pid, mode):
    for function in ["work", "rest"] if mode == "wall" else ["work"]:
        samples = profile.under("start_thread", function)
        assert {sample.process.pid for sample in samples} == {pid}, describe(profile.samples)
        assert seconds(samples) > 0.05
    assert not profile.under("toil") and not profile.under("doze")
    assert_whole(profile.samples, at_least=1)


def in_container(resident, impostor, folder, *more_nesting):
    """A command that runs `resident` from a path at which the host has `impostor`."""
    (folder / "bin").mkdir()
    shutil.copy(impostor, folder / "bin/app")
    return [*CONTAINER, *more_nesting, "sh", "-ec",
            'mount -t tmpfs none bin; cp "$0" bin/app; exec bin/app', resident]


@pytest.mark.parametrize("nesting", [[], CONTAINER], ids=["container", "nested"])
def test_target_in_other_namespaces(sampler, processes, resident, impostor, tmp_path, nesting):
    need_root("to make namespaces")
    target = processes.start_ready(*in_container(resident, impostor, tmp_path, *nesting))
    pid = last_descendant(target.pid)
    assert_resident(watch(sampler, pid, "wall"), pid, "wall")


def test_container_that_starts_during_the_recording(sampler, resident, impostor, tmp_path):
    need_root("to make namespaces")
    recording = sampler.launch(*in_container(resident, impostor, tmp_path, *CONTAINER),
                               frequency=999)
    recording.process.wait_for("ready")
    pid = last_descendant(recording.process.pid)
    wait_for_work(pid)
    recording.process.send()
    profile = recording.finish()

    assert {sample.process.pid for sample in profile.under("start_thread", "work")} == {pid}
    assert_whole(profile.under("work"), at_least=1)
    assert not profile.under("toil")


def test_profd_in_a_pid_namespace(collector, namespace, resident, impostor, tmp_path, mode):
    target = namespace.start_ready(*in_container(resident, impostor, tmp_path))
    outer_pid = last_descendant(target.pid)
    pid = inner_pid(outer_pid)
    profile = watch(Sampler(namespace, collector, 999), pid, mode, outer_pid=outer_pid)
    assert_resident(profile, pid, mode)


def test_all_is_what_the_namespace_holds(collector, namespace, processes, resident, impostor, mode):
    processes.start_ready(impostor)
    early = namespace.start_ready(resident)
    recording = Sampler(namespace, collector, 999).attach(all=True, mode=mode)
    late = namespace.start_ready(resident)
    wait_for_work(late.pid)
    profile = recording.stop()

    pids = {inner_pid(early.pid), inner_pid(late.pid)}
    assert {sample.process.pid for sample in profile.under("work")} == pids
    assert {sample.process.pid for sample in profile.under("rest") if sample.state == "sleeping"
            } == (pids if mode == "wall" else set())
    assert not profile.under("toil")
    assert_whole(profile.under("work"), at_least=1)


def replace(path, replacement):
    os.unlink(path)
    if replacement:
        shutil.copy(replacement, path)


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_program_gone_from_disk(sampler, processes, resident, impostor, tmp_path, fate):
    target = processes.start_ready(shutil.copy(resident, tmp_path))
    replace(tmp_path / "resident", fate == "replaced" and impostor)
    assert_resident(watch(sampler, target.pid, "wall"), target.pid, "wall")


@pytest.fixture(params=["--build-id", "--build-id=none"])
def libraries(workload, request):
    return [workload("taking_turns.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME_SIZE={size}",
                     f"-Wl,{request.param}", name=f"lib{name}.so")
            for name, size in (("first", 200), ("other", 600))]


def test_library_replaced_on_disk(sampler, processes, workload, libraries, tmp_path):
    need_root("to open a deleted library")
    library = shutil.copy(libraries[0], tmp_path / "lib.so")
    target = processes.start("env", f"LD_PRELOAD={library}", workload("taking_turns.c"), 10**5,
                             library, library)
    target.wait_for_cpu(0.02)
    replace(library, libraries[1])
    profile = watch(sampler, target.pid, "cpu")

    assert profile.share("entry", "first") > 0.8
    assert not profile.under("other")
    assert_whole(profile.samples, at_least=1)


@pytest.mark.collectors("perf", "ptrace")
def test_replaced_library_stays_unnamed_for_an_ordinary_user(user, collector, workload, libraries):
    library = user.copy(libraries[0])
    target = user.processes.start("env", f"LD_PRELOAD={library}",
                                  user.copy(workload("taking_turns.c")), 10**5, library, library)
    target.wait_for_cpu(0.02)
    replace(library, libraries[1])
    profile = watch(user.profd, target.pid, "wall", collector=collector)

    inside = [frame for sample in profile.samples for frame in sample.user_frames
              if frame.path == str(library)]
    assert inside and not any(frame.named for frame in inside)
    assert_whole(profile.samples, at_least=0)
    report = user.profd.run("report", profile.path).stdout
    assert "deleted or replaced" in report and "sudo" in report


def test_two_libraries_take_turns_at_one_address(sampler, workload, libraries, mode):
    profile = sampler.record(workload("taking_turns.c"), 50, *libraries, mode=mode, frequency=1999)

    for turn, right, wrong in ("first_turn", "first", "other"), ("second_turn", "other", "first"):
        samples = profile.under(turn)
        assert not [s for s in samples if wrong in s.functions], describe(samples)
        assert profile.under("main", turn, "take_turn", "entry", right)
    assert_whole(profile.under("first") + profile.under("other"), at_least=0.97)
    assert_whole(profile.samples, at_least=0.9)


@pytest.mark.parametrize("when", ["before", "during"])
def test_main_thread_has_exited(sampler, processes, resident, mode, when):
    def leave():
        target.send()
        wait_until(lambda: process_state(target.pid) == "Z", "the main thread has exited")

    target = processes.start_ready(resident, "leave")
    if when == "before":
        leave()
    recording = sampler.attach(target.pid, mode=mode, frequency=999)
    if when == "during":
        leave()
    wait_for_work(target.pid)
    profile = recording.stop()

    assert_resident(profile, target.pid, mode)
    main = [sample for sample in profile.samples if sample.thread.tid == target.pid]
    assert seconds(main) < (1e-9 if when == "before" else seconds(profile.under("work")) - 0.05)


def test_a_child_reuses_the_pid_of_another(collector, namespace, workload, resident, impostor,
                                           mode):
    recording = Sampler(namespace, collector, 999).launch(
        "sh", "-ec", f'"$0" {REUSED_PID} "$1"; "$0" {REUSED_PID} "$2"', workload("with_pid.c"),
        resident, impostor, mode=mode)
    for turn in 1, 2:
        wait_until(lambda: recording.process.stdout.count("ready") == turn, "it has started")
        worker = last_descendant(recording.process.pid)
        # As in a real wrap of pids, the last one given out differs; ptrace looks when it does.
        for _ in range(turn):
            namespace.run("true")
        wait_for_work(worker)
        recording.process.send()
    profile = recording.finish()

    first, second = profile.under("work"), profile.under("toil")
    assert seconds(first) > 0.05 < seconds(second)
    assert max(sample.time for sample in first) < min(sample.time for sample in second)
    assert {sample.process.pid for sample in first + second} == {REUSED_PID}
    assert len({sample.process.id for sample in first + second}) == 2
    # A process that exits between the stop and the reading has no stack left.
    assert_whole(first + second, at_least=0.97)


@pytest.mark.parametrize("frequency", [199, 10])
@pytest.mark.narrow("ptrace", frequency=10)
def test_a_stranger_reuses_the_pid_of_a_target(collector, namespace, workload, resident, impostor,
                                               frequency):
    """At the low frequency the pid changes hands between two looks."""
    with_pid = [workload("with_pid.c"), REUSED_PID]
    target, keeper = namespace.start_ready(*with_pid, resident), namespace.start("sleep", 600)
    recording = Sampler(namespace, collector, frequency).attach(
        REUSED_PID, inner_pid(keeper.pid), mode="wall")
    wait_for_cpu(last_descendant(target.pid), 0.5)
    target.send()
    target.wait()
    stranger = namespace.start_ready(*with_pid, impostor)
    # Long enough for profd to forget the target, and then to search procfs again.
    wait_for_cpu(last_descendant(stranger.pid), 2.2 if collector == "ptrace" else 0.2)
    profile = recording.stop()

    assert profile.under("work")
    assert len({s.process.id for s in profile.samples if s.process.pid == REUSED_PID}) == 1
    assert not profile.under("toil") and not profile.under("doze")
