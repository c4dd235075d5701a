"""Code that does not lie where the kernel's description of its mapping suggests."""

import json
import signal
import struct
import subprocess
import time
import zipfile

import pytest

from support.host import ALICE
from support.needs import need_tools
from support.processes import process_state, wait_until
from support.roots import assert_whole
from support.service import Service
from support.stream import describe, seconds

SAMPLES = 150
PAGE = 4096
TWO_SEGMENTS = ["-fno-toplevel-reorder", "-fuse-ld=lld", "-Wl,--section-start=.far=0x10000000"]
FAR_CHAIN = ("main", "enter", "far_caller", "near_leaf")


def code_segments(path):
    """(file offset, address, size) of each, from readelf."""
    rows = map(str.split, subprocess.check_output(["readelf", "-lW", path], text=True).splitlines())
    return [(int(row[1], 16), int(row[2], 16), int(row[4], 16))
            for row in rows if row[:1] == ["LOAD"] and "E" in row]


def build_two_segments(workload, kind="-pie"):
    need_tools("ld.lld")
    if kind == "library":
        shared = file = workload("two_segments.c", *TWO_SEGMENTS, "-DLIBRARY", "-shared", "-fPIC",
                                 name="libtwo.so")
        program = workload("two_segments.c", "-DLIBRARY_USER", shared)
    else:
        program = file = workload("two_segments.c", *TWO_SEGMENTS, kind)
    first, second = code_segments(file)
    assert first[0] // PAGE == second[0] // PAGE, "the segments no longer share a page"
    return program


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "library"])
def test_two_code_segments_in_one_page(sampler, workload, kind):
    profile = sampler.record(build_two_segments(workload, kind), sampler.seconds_for(SAMPLES))
    assert not profile.under("never_runs")
    working = profile.under("near_leaf")
    assert len(working) > SAMPLES / 4, describe(profile.samples)
    assert all(sample.has_chain(*FAR_CHAIN) for sample in working), describe(working)
    assert_whole(working)


def test_each_frame_leads_to_its_bytes_in_the_file(profd, workload):
    """As pprof and Parca work it out from a mapping."""
    program = build_two_segments(workload)
    frames = {frame for sample in profd.record(program, 0.1).under("near_leaf")
              for frame in sample.user_frames if frame.path == str(program)}
    assert {"far_caller", "near_leaf"} <= {frame.function for frame in frames}
    for frame in frames:
        [shift] = [offset - address for offset, address, size in code_segments(program)
                   if 0 <= frame.offset - address < size]
        assert frame.mapping.code_file_offset - frame.mapping.code_start == shift
        assert frame.mapping.code_start <= frame.offset < frame.mapping.code_end


def test_a_crash_in_two_code_segments(profd, workload, tmp_path):
    program = build_two_segments(workload)
    profd.run("record", "--crash-dir", tmp_path / "crashes", "-o", tmp_path / "out.profd", "--",
              program, 0, "crash", status=None)
    [report] = [json.loads(path.read_text()) for path in (tmp_path / "crashes").glob("*.json")]
    frames = report["threads"][0]["frames"][:len(FAR_CHAIN)]
    assert tuple(frame["function"] for frame in reversed(frames)) == FAR_CHAIN
    [module] = [module for module in report["modules"] if module["name"] == program.name]
    for frame in frames:
        address = int(frame["address"], 16)
        assert address == int(module["load_address"], 16) + int(frame["offset"], 16)
        assert int(module["code_start"], 16) <= address < int(module["code_end"], 16)


def record_after_change(sampler, target, cues, is_during):
    """The samples from after the change that `target` makes between the first two `cues`."""
    target.wait_for(cues[0])
    recording = sampler.attach(target.pid) if is_during else None
    target.send()
    target.wait_for(cues[1])
    recording = recording or sampler.attach(target.pid)
    start = time.monotonic_ns()
    target.send()
    target.wait_for("done")
    return [sample for sample in recording.stop().samples if sample.time > start]


def start_moving(processes, workload, whose, how, duration, *flags):
    library = workload("moved_code.c", "-DLIBRARY", "-shared", "-fPIC", name="libmoved.so",
                       *(flag for flag in flags if flag != "-no-pie"))
    return processes.start(workload("moved_code.c", *flags), library, whose, how, duration)


def assert_mostly(samples, *chain):
    right = [sample for sample in samples if sample.has_chain(*chain)]
    assert seconds(right) > 0.5 * seconds(samples), describe(samples)
    assert_whole(right)
    assert not [sample for sample in samples if "jit" in {frame.kind for frame in sample.stack}]


@pytest.mark.parametrize("whose, how, is_during, flags", [
    ("program", "mremap", False, ""),
    ("program", "unmap", True, "-no-pie"),
    ("program", "memfd", True, "-Wl,-z,noseparate-code"),
    ("library", "unmap", False, "-fuse-ld=lld"),
    ("library", "mremap", True, ""),
    ("library", "file", False, ""),
    ("all", "unmap", False, ""),
])
@pytest.mark.narrow("ptrace", how="mremap")
def test_code_that_was_copied_in_place(sampler, processes, workload, whose, how, is_during, flags):
    need_tools("ld.lld")
    target = start_moving(processes, workload, whose, how, sampler.seconds_for(SAMPLES),
                          *flags.split())
    samples = record_after_change(sampler, target, ["loaded", "moved"], is_during)
    owner = "library" if whose == "library" else "program"
    assert_mostly(samples, "main", f"{owner}_work", f"{owner}_leaf")


@pytest.mark.parametrize("is_during", [False, True])
def test_other_code_in_a_files_place_gets_no_names(sampler, processes, workload, is_during):
    target = start_moving(processes, workload, "library", "patched", sampler.seconds_for(SAMPLES))
    samples = record_after_change(sampler, target, ["loaded", "moved"], is_during)
    assert len(samples) > SAMPLES / 4
    assert not [sample for sample in samples if "library_leaf" in sample.functions]


@pytest.mark.collectors("bpf", "perf")
@pytest.mark.parametrize("how", ["swapped", "mremap"])
def test_code_that_mremap_puts_over_a_file(sampler, processes, workload, how):
    """The kernel writes no record of that call."""
    target = start_moving(processes, workload, "library", how, 0.8)
    target.wait_for("loaded")
    recording = sampler.attach(target.pid, frequency=499)
    for cue in "moved", "done":
        target.send()
        target.wait_for(cue)
    profile = recording.stop()
    named = [sample for sample in profile.samples[-50:] if "library_leaf" in sample.functions]
    notes = [note for note in profile.notes if "over the code of libmoved.so" in note]
    assert (bool(named), len(notes)) == ((False, 1) if how == "swapped" else (True, 0))


@pytest.mark.collectors("bpf", "perf")
@pytest.mark.parametrize("how", ["swapped", "prepared"])
def test_a_process_that_ends_just_after_its_mremap(sampler, processes, workload, how):
    target = start_moving(processes, workload, "library", how, 0.02)
    target.wait_for("loaded")
    recording = sampler.attach(target.pid, frequency=299)
    recording.process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "profd has stopped")
    for _ in "loaded", "moved", "done":
        target.send()
    target.wait()
    recording.process.signal(signal.SIGCONT)
    profile = recording.finish()
    notes = [note for note in profile.notes if "may have moved other memory" in note]
    assert len(notes) == 1 and notes[0].startswith(f"some names of pid {target.pid} are uncertain")


@pytest.mark.collectors("bpf", "perf")
def test_a_closed_library_is_not_taken_for_an_mremap(sampler, processes, workload):
    target = start_moving(processes, workload, "library", "closed", 0.02)
    target.wait_for("loaded")
    recording = sampler.attach(target.pid, frequency=299)
    for _ in "loaded", "moved", "done":
        target.send()
    assert not [note for note in recording.finish().notes if "some names" in note]


@pytest.mark.collectors("bpf", "perf")
def test_a_recording_that_ends_just_after_an_mremap(sampler, processes, workload):
    target = start_moving(processes, workload, "library", "swapped", 0.02)
    target.wait_for("loaded")
    recording = sampler.attach(target.pid, frequency=299)
    recording.process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "profd has stopped")
    for cue in "moved", "done":
        target.send()
        target.wait_for(cue)
    recording.process.signal(signal.SIGINT)
    recording.process.signal(signal.SIGCONT)
    assert any("over the code of libmoved.so" in note for note in recording.finish().notes)


def test_copied_code_that_profd_may_not_read(host, workload):
    Service(host, continuous="yes", frequency=499)
    library = workload("moved_code.c", "-DLIBRARY", "-shared", "-fPIC", name="libmoved.so")
    target = host.log_in(ALICE).start(host.install(workload("moved_code.c")),
                                      host.install(library), "library", "unmap", 0.3)
    target.wait_for("loaded")
    target.send()
    target.wait_for("moved")
    target.send()
    target.wait_for("done")
    path = host.folder / "copied.profd"

    def report():
        host.root.profd.run("query", "-o", path, status=None)
        return host.root.profd.run("report", path, status=None).stdout

    wait_until(lambda: "libmoved.so: the process has put other memory in the place" in report(),
               "the report says why the code has no names")


def test_a_copy_that_is_overwritten_loses_its_names(sampler, processes, workload):
    target = start_moving(processes, workload, "library", "overwritten", 0.3)
    for cue in "loaded", "moved":
        target.wait_for(cue)
        target.send()
    recording = sampler.attach(target.pid, frequency=499)
    target.wait_for("worked")
    target.send()
    target.wait_for("done")
    profile = recording.stop()
    late = profile.samples[-20:]
    assert late and not [sample for sample in late if "library_leaf" in sample.functions]
    was_named = bool(profile.under("library_leaf"))
    assert any("wrote over its copy" in note for note in profile.notes) == was_named


def test_dump_of_copied_code(profd, processes, workload):
    target = start_moving(processes, workload, "program", "unmap", 0)
    target.wait_for("loaded")
    target.send()
    target.wait_for("moved")
    [thread] = json.loads(profd.run("dump", "--json", target.pid).stdout)["threads"]
    names = [frame["function"] for frame in thread["frames"]]
    assert "main" in names and names[-1] == "_start"


def write_zip(path, members):
    """Stores each file at a page boundary, as zipalign does. Returns the offsets."""
    offsets = []
    with open(path, "r+b") as file, zipfile.ZipFile(file, "a") as archive:
        for member in members:
            entry = zipfile.ZipInfo(f"lib/x86_64/{member.name}")
            end = file.tell() + 30 + len(entry.filename) + 4
            entry.extra = struct.pack("<HH", 0xd935, -end % PAGE) + bytes(-end % PAGE)
            offsets.append(end + -end % PAGE)
            archive.writestr(entry, member.read_bytes())
    return offsets


def start_archived(processes, program, workload, folder, duration, launcher=b""):
    members = [workload("archived.c", f"-DNAME={name}", "-shared", "-fPIC", "-nostdlib", linker,
                        "-Wl,-e,entry", name=f"lib{name}.so")
               for name, linker in (("first", "-fuse-ld=bfd"), ("second", "-fuse-ld=lld"))]
    (folder / "app.apk").write_bytes(launcher)
    offsets = write_zip(folder / "app.apk", members)
    return processes.start(program, duration, folder / "app.apk", *offsets)


@pytest.mark.parametrize("is_during, has_launcher", [(False, False), (True, True)])
def test_libraries_inside_an_archive(sampler, processes, workload, tmp_path, is_during,
                                     has_launcher):
    need_tools("ld.lld")
    launcher = workload("archived.c").read_bytes() if has_launcher else b""
    target = start_archived(processes, workload("archived.c"), workload, tmp_path,
                            sampler.seconds_for(SAMPLES), launcher)
    samples = record_after_change(sampler, target, ["started", "mapped"], is_during)
    inside = []
    for name in "first", "second":
        working = [sample for sample in samples if sample.has_chain("main", "entry", name)]
        assert_whole(working)
        assert {sample.user_frames[-1].path for sample in working} == {
            f"{tmp_path}/app.apk!/lib/x86_64/lib{name}.so"}
        inside += working
    assert seconds(inside) > 0.5 * seconds(samples), describe(samples)


def test_an_archive_through_the_service(host, workload):
    Service(host)
    alice = host.log_in(ALICE)
    program = host.install(workload("archived.c"))
    target = start_archived(alice, program, workload, program.parent, 0.2)
    samples = record_after_change(alice.profd, target, ["started", "mapped"], is_during=False)
    assert_whole([sample for sample in samples if sample.has_chain("main", "entry", "second")])


def test_the_service_copies_no_more_from_archives_than_a_recording_may_hold(host, workload):
    Service(host, memory_per_recording="256M")
    alice = host.log_in(ALICE)
    program = host.install(workload("archived.c"))
    library = bytearray(workload("archived.c", "-DNAME=first", "-shared", "-fPIC", "-nostdlib",
                                 "-Wl,-e,entry", name="libfirst.so").read_bytes())
    # The last section's size, so that the member reaches into a hole that costs its owner nothing.
    struct.pack_into("<Q", library, len(library) - 32, 100 << 20)
    bundle = program.parent / "bundle"
    with open(bundle, "wb") as file:
        file.write(bytes(PAGE) + library)
        file.truncate(101 << 20)
    target = alice.start(program, 0.2, bundle, PAGE)
    samples = record_after_change(alice.profd, target, ["started", "mapped"], is_during=False)
    [problem] = {frame.mapping.problem for sample in samples for frame in sample.user_frames
                 if frame.path.startswith(str(bundle))}
    assert "Raise memory-per-recording" in problem
