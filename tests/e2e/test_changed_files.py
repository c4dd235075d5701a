"""A file that has the mapped one's path and inode number, but other bytes, gives no names."""

import shutil
import signal

import pytest

from support.needs import need_root
from support.processes import process_state, wait_until
from support.stream import describe, parse_profile

OVERLAY = ("mkdir top merged; mount -t tmpfs none top; mkdir top/upper top/work;"
           "mount -t overlay none -o lowerdir=lower,upperdir=top/upper,workdir=top/work merged;")


@pytest.fixture(params=["--build-id", "--build-id=none"])
def libraries(workload, request):
    return [workload("taking_turns.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME_SIZE={size}",
                     f"-Wl,{request.param}", name=f"lib{name}.so")
            for name, size in (("first", 200), ("other", 600))]


@pytest.fixture
def on_overlay(processes, workload, libraries, tmp_path):
    """Starts a program that runs merged/lib.so, a lower file, after a shell command."""
    need_root("to mount overlayfs")
    (tmp_path / "lower").mkdir()
    shutil.copy(libraries[0], tmp_path / "lower/lib.so")
    return lambda first: processes.start_ready(
        "unshare", "--mount", "sh", "-ec",
        f'{OVERLAY} echo ready; {first}; export LD_PRELOAD="$1"; exec "$0" 100000 "$1" "$1"',
        workload("taking_turns.c"), tmp_path / "merged/lib.so")


@pytest.mark.collectors("perf", "ptrace")
@pytest.mark.parametrize("change, keeps_names", [("cp -p {other}", False), ("chmod 700", True)])
def test_a_lower_file_is_copied_up_before_the_attach(sampler, processes, on_overlay, libraries,
                                                     tmp_path, change, keeps_names):
    target = on_overlay(":")
    target.wait_for_cpu(0.05)
    processes.run("nsenter", "--mount", "--target", target.pid,
                  *change.format(other=libraries[1]).split(), tmp_path / "merged/lib.so")
    recording = sampler.attach(target.pid)
    target.wait_for_cpu(0.1)
    profile = recording.stop()

    inside = [frame for sample in profile.samples for frame in sample.user_frames
              if frame.path.endswith("lib.so")]
    assert inside and not profile.under("other"), describe(profile.samples)
    assert any(frame.named for frame in inside) == keeps_names


@pytest.mark.collectors("perf")
def test_an_upper_file_is_mapped_during_the_recording(sampler, on_overlay, libraries):
    target = on_overlay(f"read -r cue; cp {libraries[1]} merged/lib.so")
    recording = sampler.attach(target.pid)
    target.send()
    target.wait_for_cpu(0.3)
    profile = recording.stop()
    assert profile.share("entry", "other") > 0.5 and not profile.under("first")


@pytest.mark.collectors("bpf")
@pytest.mark.parametrize("change", ["cp -p", "cp -p --remove-destination"])
def test_a_program_is_changed_before_profd_opens_it(sampler, processes, workload, tmp_path, change):
    """Some file systems give a removed file's inode to the next one."""
    program = shutil.copy(workload("spin.c"), tmp_path / "program")
    impostor = workload("spin.c", "-Dwork=toil")
    shell = processes.start_ready(
        "sh", "-ec", f'echo ready; read -r cue; "$0" 0.1; {change} "$1" "$0"', program, impostor)
    recording = sampler.attach(shell.pid, frequency=499)
    recording.process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "profd has stopped")
    shell.send()
    shell.wait()
    recording.process.signal(signal.SIGCONT)
    profile = recording.finish()

    assert [frame for sample in profile.samples for frame in sample.user_frames
            if frame.path == str(program)]
    assert not profile.under("toil")


@pytest.fixture
def overwritable(sampler, processes, workload, tmp_path):
    """The two have the same instructions, so the program lives."""
    old, new = (workload("taking_turns.c", "-shared", "-fPIC", "-g0", f"-DNAME={name}",
                         "-DFRAME_SIZE=200", f"-Wl,--build-id=0x{name.encode().hex()}",
                         name="lib.so") for name in ("first", "other"))
    library = shutil.copy(old, tmp_path)
    target = processes.start("env", f"LD_PRELOAD={library}", workload("taking_turns.c"), 100000,
                             library, library)
    target.wait_for_cpu(0.02)
    live = sampler.start("attach", target.pid, "--collector", sampler.collector, "-F", 499,
                         "-o", "-")
    wait_until(lambda: b"entry" in live.stdout_bytes, "the stream names the library's code")

    def overwrite():
        with open(library, "r+b") as file:
            file.write(new.read_bytes())

    return target, live, overwrite


def test_a_library_that_is_overwritten_while_it_runs(sampler, overwritable):
    target, live, overwrite = overwritable
    overwrite()
    wait_until(lambda: b"lib.so was overwritten while it ran" in live.stdout_bytes, "it is noted")
    target.wait_for_cpu(0.1)
    live.signal(signal.SIGINT)
    live.wait()
    profile = parse_profile(live.stdout_bytes)
    assert profile.under("entry", "first") and profile.under("entry", "other")
    assert not [sample for sample in profile.samples[-20:] if "first" in sample.functions]


@pytest.mark.collectors("bpf", "perf")
def test_a_library_that_is_overwritten_as_its_process_ends(sampler, overwritable):
    target, live, overwrite = overwritable
    live.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(live.pid) == "T", "profd has stopped")
    overwrite()
    target.wait_for_cpu(0.03)
    target.signal(signal.SIGKILL)
    target.wait(-signal.SIGKILL)
    live.signal(signal.SIGCONT)
    live.wait()
    notes = parse_profile(live.stdout_bytes).notes
    assert sum("lib.so was overwritten" in note for note in notes) == 1


@pytest.mark.collectors("bpf", "perf")
@pytest.mark.parametrize("script", ['cp "$0" new; ./new 0.2',
                                    'cp "$0" new; ./new 0.4 & sleep 0.02; chmod 700 new; wait'])
def test_a_program_that_is_new_or_only_touched_keeps_its_names(sampler, workload, script):
    profile = sampler.record("sh", "-ec", script, workload("spin.c"), frequency=999)
    assert profile.samples[-len(profile.samples) // 10].has_chain("main", "descend", "work")
