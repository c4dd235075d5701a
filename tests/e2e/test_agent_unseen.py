"""What a program could notice of the agent: its heap, limits, descriptors, signals and children."""

import os
import re
import shutil
import signal
import threading

import pytest

from support.agent import AGENT_FLAGS, PRELOAD
from support.needs import need_root, need_tools
from support.processes import process_state, wait_until
from support.stock import PYTHON
from support.stream import read_profile

RECORDED = ["record", "--mode=none", "-eall", "--crash-dir=crashes", "--"]


@pytest.fixture
def observant(workload):
    return workload("observant.c")


def assert_same_as_alone(profd, preload, *command, **options):
    """Dormant, and under a recording. Returns the output."""
    processes = profd.processes
    alone = processes.run(*command, **options)
    dormant = processes.run("env", f"LD_PRELOAD={preload}", "PROFD_CRASH_HANDLER=1", *command,
                            **options)
    # profd's own messages go elsewhere.
    recorded = processes.run(profd.program, *RECORDED, "sh", "-c", 'exec "$@" 2>errors', "sh",
                             *command, **options)
    assert (dormant.stdout, dormant.stderr) == (alone.stdout, alone.stderr)
    assert (recorded.stdout, (processes.folder / "errors").read_text()) == (alone.stdout,
                                                                            alone.stderr)
    return alone.stdout


def notes(profd):
    return "\n".join(read_profile(profd.processes.folder / "profile.profd").notes)


@pytest.mark.parametrize("scene, expected", [
    ("address_space", "allocated 1\n"),
    ("heap", "error 1\none arena 1\n"),
    ("signal_state", "no signal stack 1\nblocked 11\n"),
    ("carved_stack", "back\n"),
    ("lent_stack", "back\n"),
    ("exec_on_small_stack", "status 0\n"),
    ("listed_descriptors", ".\n..\n0\n1\n2\n3\n"),
])
def test_scene(profd, observant, scene, expected):
    need_root("for the dormant agent to need no descriptor")
    assert assert_same_as_alone(profd, PRELOAD, observant, scene) == expected


@pytest.mark.parametrize("way", ["syscall", "pkey_mprotect", "mmap", "munmap", "madvise"])
def test_stack_is_not_copied_across_a_guard(profd, observant, way):
    recording = profd.launch(observant, "carved_thread_stack", way, mode="none", events="alloc")
    assert any(event.has_chain("allocate")
               for event in recording.finish().named("native_allocation"))
    assert recording.process.stdout == "back\n"


def test_c11_thread_keeps_its_result_and_raises_events(profd, observant):
    assert assert_same_as_alone(profd, PRELOAD, observant, "c11_thread") == "-42\n"
    assert len(read_profile(profd.processes.folder / "profile.profd").named("thread_exited")) == 1


def test_plugin_of_a_c_program_keeps_its_own_operators(profd, workload, observant):
    plugin = workload("own_operators.cc", "-shared", "-fPIC")
    assert assert_same_as_alone(profd, PRELOAD, observant, "plugin", plugin) == (
        "own new\nown delete\ncaught\n")
    assert len(read_profile(profd.processes.folder / "profile.profd").named("exception_throw")) == 1


@pytest.mark.parametrize("is_deep", [False, True])
@pytest.mark.parametrize("runtime", ["", "libstdc++.so.6"])
def test_a_plugins_throw_is_seen_or_has_a_note(profd, workload, runtime, is_deep):
    plugin = workload("own_operators.cc", "-shared", "-fPIC")
    script = f"import ctypes; ctypes.CDLL('{plugin}', {os.RTLD_DEEPBIND * is_deep}).work()"
    profile = profd.record("env", f"LD_PRELOAD={PRELOAD} {runtime}", PYTHON, "-Sc", script,
                           mode="none", events="exception")
    is_unseen = is_deep and not runtime
    assert len(profile.named("exception_throw")) == (0 if is_unseen else 1)
    assert ["RTLD_DEEPBIND" in note for note in profile.notes] == [True] * is_unseen


@pytest.mark.parametrize("verb, notes", [("reset", 1), ("destroy", 1), ("purge", 0)])
def test_an_arena_that_is_emptied_by_its_numbers_has_a_note(profd, verb, notes):
    script = f"""from ctypes import *
jemalloc, arena, path = CDLL(None), c_uint(), (c_size_t * 3)()
assert not jemalloc.mallctl(b"arenas.create", byref(arena), byref(c_size_t(4)), None, None)
assert not jemalloc.mallctlnametomib(b"arena.0.{verb}", path, byref(c_size_t(3)))
path[1] = arena.value
assert not jemalloc.mallctlbymib(path, c_size_t(3), None, None, None, None)"""
    profile = profd.record("env", f"LD_PRELOAD={PRELOAD}:libjemalloc.so.2", "PYTHONMALLOC=malloc",
                           PYTHON, "-Sc", script, mode="none", events="alloc")
    assert ["arena" in text for text in profile.notes] == [True] * notes


def test_fork_beside_a_plugins_throws_leaves_the_loader_unlocked(processes, workload, observant):
    plugin = workload("own_operators.cc", "-shared", "-fPIC")
    process = processes.run("env", f"LD_PRELOAD={PRELOAD}", observant, "fork_beside_throws", plugin)
    assert process.stdout == "status 0\n"


@pytest.mark.parametrize("limits", ["1024:1024", "1024:4096", "2048:2048"])
def test_ordinary_users_descriptor_is_hidden_yet_serves_an_attach(user, observant, limits):
    preload = user.copy_agent()
    lead = ["prlimit", f"--nofile={limits}"]
    output = assert_same_as_alone(user.profd, preload, *lead, user.copy(observant), "descriptors")
    assert output == "open 0\nopen 1\nopen 2\n" + "used 1\n" * 4
    script = "for n in 768 1023; do eval \"exec $n>file\"; echo $n >&$n; cat file; done"
    assert assert_same_as_alone(user.profd, preload, *lead, "bash", "-c", script) == "768\n1023\n"

    target = user.processes.start_ready(*lead, "env", f"LD_PRELOAD={preload}", "sh", "-c",
                                        "echo ready; read -r line")
    assert user.profd.attach(target.pid, mode="none", events="image").stop().named("image_name")


def test_recorded_program_has_no_descriptor_yet_serves_an_attach(user):
    user.copy_agent()
    recording = user.profd.launch("sh", "-c", "echo $$; read -r line", mode="none",
                                  events="thread")
    pid = int(wait_until(lambda: recording.process.stdout, "the shell has started"))
    assert sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2"]
    assert user.profd.attach(pid, mode="none", events="image").stop().named("image_name")


def test_attach_waits_for_a_recording_that_has_yet_to_hear_the_agent(user):
    user.copy_agent()
    recording = user.profd.launch("sh", "-c", "read -r line; sh -c 'echo $$; read -r line'; :",
                                  mode="none", events="thread")
    recording.process.signal(signal.SIGSTOP)
    wait_until(lambda: process_state(recording.process.pid) == "T", "the recording has stopped")
    recording.process.send()
    pid = int(wait_until(lambda: recording.process.stdout, "the inner shell has started"))
    threading.Timer(0.5, recording.process.signal, [signal.SIGCONT]).start()
    assert user.profd.attach(pid, mode="none", events="image").stop().named("image_name")


@pytest.mark.parametrize("is_root", [False, True])
def test_mlockall_locks_the_programs_memory_alone(profd, user, observant, is_root):
    if is_root:
        need_root("to lock memory past the limit")
    profd, preload = (profd, PRELOAD) if is_root else (user.profd, user.copy_agent())
    program = user.copy(observant)
    size = int(profd.processes.run(program, "locked_memory", 0).stdout)
    assert assert_same_as_alone(profd, preload, program, "locked_memory", size) == (
        f"locked 0\nall and no more 1\nsmall 1\npast the limit {0 if is_root else -1}\n")


EVERY_WAY = "".join(f"done\nway {way}: 0\n" for way in range(13))


@pytest.mark.parametrize("is_script", [False, True])
def test_32_bit_child_prints_no_loader_error(profd, workload, observant, tmp_path, is_script):
    program = workload("says_done.c", "-m32")
    if is_script:
        (tmp_path / "wrapped").write_text(f"#! {program} -x\n")
        program = tmp_path / "wrapped"
        program.chmod(0o755)
    environment = {**os.environ, "PATH": f"{os.defpath}:{program.parent}"}
    assert assert_same_as_alone(profd, PRELOAD, observant, "children", program,
                                env=environment) == EVERY_WAY
    assert "32-bit" in notes(profd)


def test_musl_child_of_a_static_program_starts(profd, workload):
    need_tools("musl-gcc", "/bin/busybox")
    assert assert_same_as_alone(profd, PRELOAD, "env", "PROFD_TRUSTED_LAUNCHERS=1", "/bin/busybox",
                                "env", workload("says_done.c", compiler="musl-gcc")) == "done\n"


def test_32_bit_command_prints_no_loader_error(profd, workload):
    process = profd.run(*RECORDED, workload("says_done.c", "-m32"))
    assert process.stdout == "done\n" and "ld.so" not in process.stderr
    assert "32-bit" in notes(profd)


def test_chrooted_child_prints_no_loader_error(profd, processes, workload, observant, tmp_path):
    need_root("to call chroot")
    root = tmp_path / "root"
    for path in "/bin/sh", *re.findall(r"/\S+", processes.run("ldd", "/bin/sh").stdout):
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    shutil.copy(workload("says_done.c"), root / "bin")
    assert assert_same_as_alone(profd, PRELOAD, observant, "children", "/bin/says_done",
                                root) == EVERY_WAY
    assert "cannot read the preload library" in notes(profd)


def test_child_keeps_the_users_own_preloads(processes, workload):
    printenv = workload("print_preload.c", "-m32", "-static")
    process = processes.run("env", f"LD_PRELOAD=libz.so.1:{PRELOAD} libm.so.6", "env", printenv)
    assert process.stdout == "libz.so.1 libm.so.6\n"


def test_users_own_preload_gets_the_exec_that_was_called(processes, workload, observant):
    hooks = workload("exec_hooks.c", "-shared", "-fPIC")
    alone, behind = (processes.run("env", f"LD_PRELOAD={libraries}", observant, "children",
                                   "/bin/true").stdout
                     for libraries in (hooks, f"{PRELOAD}:{hooks}"))
    assert behind == alone and "own execv\n" in alone and "own execvp\n" in alone


@pytest.mark.parametrize("order", ["{own} {profd}", "{profd} {own}", "{profd} {own} {jemalloc}"])
def test_users_own_preload_is_called_once_after_a_deep_dlopen(processes, workload, order):
    own = workload("heap/interposer.c", "-shared", "-fPIC")
    script = f"""from ctypes import *
first, libc = CDLL(None), CDLL("libc.so.6", {os.RTLD_DEEPBIND})
for library in first, libc:
    library.memalign(64, 64)
    library.pthread_rwlock_wrlock(create_string_buffer(64))
    print(c_int.in_dll(first, "interposed_calls").value)
print([cast(first[name], c_void_p).value == cast(libc[name], c_void_p).value
       for name in ("malloc", "memalign", "sigaction")])"""
    libraries = [order.format(own=own, profd=preload, jemalloc="libjemalloc.so.2")
                 for preload in ("", PRELOAD)]
    alone, dormant = (processes.run("env", f"LD_PRELOAD={each}", PYTHON, "-Sc", script).stdout
                      for each in libraries)
    assert dormant == alone and alone.startswith("2\n2\n")


def test_child_keeps_a_preload_path_that_the_loader_expands(processes, tmp_path):
    for folder in "lib64", "lib/x86_64-linux-gnu":
        (tmp_path / folder).parent.mkdir(exist_ok=True)
        (tmp_path / folder).symlink_to(PRELOAD.parent)
    path = f"{tmp_path}/$LIB/{PRELOAD.name}"
    process = processes.run("env", f"LD_PRELOAD={path}", "env", "cat", "/proc/self/maps")
    assert PRELOAD.name in process.stdout


def test_child_in_another_network_namespace_is_not_missed_in_silence(profd):
    need_root("to make a network namespace")
    [note] = profd.record("unshare", "--net", "true", mode="none", events="alloc,image").notes
    assert "(true) loaded the agent" in note and "network namespace" in note


@pytest.mark.parametrize("is_listening", [False, True])
@pytest.mark.parametrize("source, scene", [("observant.c", "heap"), ("unmodified.cc", "lifetimes")])
def test_clean_under_valgrind(profd, processes, workload, source, scene, is_listening):
    need_tools("valgrind")
    # Its tools are static programs.
    command = ["env", f"LD_PRELOAD={PRELOAD}", "PROFD_TRUSTED_LAUNCHERS=1",
               "valgrind", "-q", "--error-exitcode=9",
               "--soname-synonyms=somalloc=nouserintercepts", "--log-file=valgrind.log",
               workload(source), scene]
    if is_listening:
        profile = profd.record(*command, mode="none", events="all", alloc_interval="1K",
                               crash_dir="crashes")
        assert any(event.process.name.startswith("memcheck")
                   for event in profile.named("native_allocation"))
    else:
        processes.run(*command)
    assert (processes.folder / "valgrind.log").read_text() == ""


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitizer_build_gives_what_it_can_and_the_reason_for_the_rest(profd, workload, sanitizer):
    program = workload("unmodified.cc", f"-fsanitize={sanitizer}")
    profile = profd.record(program, "lifetimes", mode="none", events="alloc,exception,image")
    assert len(profile.named("exception_throw")) == 4 and profile.named("image_unloaded")
    [note] = profile.notes
    assert "has a sanitizer" in note


def test_thread_sanitizer_finds_no_race_in_a_linked_agent(profd, workload):
    program = workload("marked.c", "-fsanitize=thread", *AGENT_FLAGS)
    recording = profd.launch(program, "family", mode="none", events="gc,exception,labels")
    assert len(recording.finish().named("gc_resize")) == 160
    assert "ThreadSanitizer" not in recording.process.stderr
