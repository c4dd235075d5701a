"""An injected agent sees what a preloaded one does, and leaves the program as it found it."""

import os
import shutil
import signal

import pytest

from support import WORKLOADS, crashes
from support.agent import AGENT_FLAGS, INJECTED
from support.heap import ALLOCATORS, mebibytes
from support.needs import need_files, need_tools
from support.processes import wait_until
from support.routing import Target
from support.stock import PYTHON

ATTACH = {"inject": True, "mode": "none"}
BUILDS = {"lazy": ["-Wl,-z,lazy"], "now": ["-Wl,-z,relro,-z,now", "-fno-plt"],
          "fixed-address": ["-fno-pie", "-no-pie"],
          "linked-agent": ["-Wl,--no-as-needed", *AGENT_FLAGS]}
LIBRARIES = "/usr/lib/x86_64-linux-gnu/"


@pytest.fixture
def start(processes, workload):
    def start_target(*flags, launcher=()):
        return Target(processes.start_ready(*launcher, workload("routed/target.c", *flags)))
    return start_target


@pytest.fixture
def plugin(workload, tmp_path):
    """It finds beside.so only by its own search path."""
    built = workload("heap/plugin.c", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN", name="plugin.so")
    (tmp_path / "plugins").mkdir()
    shutil.copy(built, tmp_path / "plugins" / "beside.so")
    return shutil.copy(built, tmp_path / "plugins")


def live(profd, recording):
    return mebibytes(profd.report(recording.stop().path)["live"])


def sites(section):
    return [site["function"] for site in section["sites"]]


@pytest.mark.parametrize("build", BUILDS)
def test_calls_are_routed_and_every_slot_is_restored(profd, start, build):
    target = start(*BUILDS[build])
    # The loader would else bind these two in the injection's dlopen().
    target.do("call_once")
    words, protections = target.words(), target.protections()
    recording = profd.attach(target.pid, events="alloc,locks,thread", **ATTACH)
    slots = target.routed_slots()
    assert target.protections() == protections
    target.do("leak", "leak_more", "leak_in_libc", "leak_mapping", "frees_all", "waits",
              "start_thread")
    profile = recording.stop()

    report = profd.report(profile.path)
    assert mebibytes(report["live"]) == {"leak": 2, "leak_more": 3, "leak_in_libc": 4,
                                         "leak_mapping": 5}
    assert mebibytes(report["allocations"])["frees_all"] == 4
    assert sites(report["locks"]) == ["waits"]
    assert "newcomer" in [event["name"] for event in profile.named("thread_name")]
    assert "live bytes count from the injection" in recording.process.stderr
    assert "takes the address" not in recording.process.stderr
    after = target.words()
    assert slots and {slot: after[slot] for slot in slots} == {slot: words[slot] for slot in slots}
    assert not target.routed_slots()
    assert target.protections() == protections
    assert os.listdir(f"/proc/{target.pid}/task") == [str(target.pid)]
    assert sum("libprofd-agent" in name and "x" in rights
               for _, _, rights, name in target.mappings()) == 1


def test_routing_follows_its_listeners(profd, start):
    target = start()
    first = profd.attach(target.pid, events="alloc", **ATTACH)
    target.do("leak")
    second = profd.attach(target.pid, events="alloc", **ATTACH)
    target.do("leak_more")
    assert live(profd, first) == {"leak": 2, "leak_more": 3}
    target.do("leak_in_libc")
    assert live(profd, second) == {"leak_more": 3, "leak_in_libc": 4}
    assert not target.routed_slots()

    assert "--inject" in profd.run("attach", "-e", "alloc", target.pid, status=1).stderr
    later = profd.attach(target.pid, events="alloc", **ATTACH)
    target.do("leak")
    assert live(profd, later) == {"leak": 2}


def test_the_first_call_after_profds_death_undoes_it(profd, start):
    target = start()
    caught = target.caught_signals()
    recording = profd.attach(target.pid, events="alloc", crash_dir=crashes.FOLDER, **ATTACH)
    # It wants no routing, so it keeps none.
    profd.attach(target.pid, mode="none")
    assert target.routed_slots() and target.caught_signals() != caught
    recording.process.signal(signal.SIGKILL)
    recording.process.wait(-signal.SIGKILL)
    target.do("call_once")
    assert not target.routed_slots() and target.caught_signals() == caught


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_an_allocators_own_entry_points(profd, processes, workload, allocator):
    need_files(library := LIBRARIES + ALLOCATORS[allocator])
    program = workload("heap/allocators.c", f"-D{allocator}", library, "-Wl,-z,relro,-z,lazy")
    process = processes.start_ready(program, "waits")
    recording = profd.attach(process.pid, events="alloc", alloc_interval="16K", lossless=True,
                             **ATTACH)
    process.send()
    process.wait()
    report = profd.report(recording.finish().path)

    # leak_in_libc() calls a pointer from dlsym().
    assert "takes the address" in recording.process.stderr
    leaks = {"leak": 2, "leak_after_failure": 4}
    assert mebibytes(report["live"]) == leaks
    assert mebibytes(report["allocations"]) == leaks | {"others": 6, "frees_all": 11,
                                                        "small_blocks": 16}


@pytest.mark.parametrize("preloaded", ["", LIBRARIES + ALLOCATORS["JEMALLOC"]],
                         ids=["libc", "jemalloc"])
def test_operators_and_throws(profd, processes, workload, preloaded):
    process = processes.start_ready("env", f"LD_PRELOAD={preloaded}",
                                    workload("routed/operators.cc"))
    recording = profd.attach(process.pid, events="alloc,exception", **ATTACH)
    process.send()
    process.wait_for("done")
    report = profd.report(recording.stop().path)
    assert mebibytes(report["live"]) == {"leak": 2}
    assert mebibytes(report["allocations"]) == {"leak": 2, "frees_all": 5}
    assert sites(report["exceptions"]) == ["throws"]


def test_python_frames_in_an_older_thread(profd, processes):
    process = processes.start_ready(PYTHON, WORKLOADS / "routed" / "leaker.py")
    recording = profd.attach(process.pid, events="alloc,locks", **ATTACH)
    process.send()
    process.wait_for("done")
    report = profd.report(recording.stop().path)
    assert mebibytes(report["live"]) == {"leak": 2}
    assert sites(report["locks"]) == ["waits"]


@pytest.mark.parametrize("preloaded", ["", LIBRARIES + ALLOCATORS["JEMALLOC"]],
                         ids=["libc", "jemalloc"])
def test_libraries_that_come_and_go(profd, start, plugin, preloaded):
    target = start(launcher=["env", f"LD_PRELOAD={preloaded}"])
    recording = profd.attach(target.pid, events="alloc,image", **ATTACH)
    for flags in os.RTLD_LAZY, os.RTLD_NOW, os.RTLD_NOW | os.RTLD_DEEPBIND:
        target.do(f"open_plugin {flags} {plugin}", "use_plugin", "close_plugin")
    profile = recording.stop()
    assert mebibytes(profd.report(profile.path)["live"]) == {"plugin_leaks": 12}
    assert len(profile.named("image_unloaded")) == 3
    assert not target.routed_slots()


def test_a_lazy_slot_keeps_its_symbols_version(profd, processes, workload):
    process = processes.start_ready(workload("routed/old_conditions.c", "-Wl,-z,lazy"))
    recording = profd.attach(process.pid, events="locks", **ATTACH)
    process.send()
    process.wait_for("done: old")
    recording.stop()


def test_a_slot_that_the_loader_binds_later_is_routed_then(profd, start, plugin):
    # Only the loader knows which of the two allocators this plugin is to get.
    target = start(launcher=["env", f"LD_PRELOAD={LIBRARIES + ALLOCATORS['JEMALLOC']}"])
    target.do(f"open_plugin {os.RTLD_LAZY | os.RTLD_DEEPBIND} {plugin}")
    recording = profd.attach(target.pid, events="alloc", **ATTACH)
    slots = target.routed_slots()
    target.do("use_plugin")
    code = [range(start, end) for start, end, _, name in target.mappings() if name == plugin]
    wait_until(lambda: target.do("call_once") or any(
        slot in each for slot in target.routed_slots() - slots for each in code), "it is routed")
    target.do("use_plugin")
    assert live(profd, recording) == {"plugin_leaks": 4}


@pytest.mark.parametrize("flags", [["-O0"], ["-fcf-protection", "-Wl,-z,ibtplt"]],
                         ids=["O0", "ibt"])
def test_an_address_that_the_program_can_see_stays(profd, start, flags):
    target = start("-DPOINTERS", *flags)
    code, protections = target.code(), target.protections()
    recording = profd.attach(target.pid, events="alloc", **ATTACH)
    target.do("compare", "leak", "frees_directly")
    assert live(profd, recording) == {"leak": 2}
    assert target.code() == code and target.protections() == protections
    assert "takes the address" in recording.process.stderr
    target.do("compare")


def test_a_free_through_a_pointer_is_seen_when_the_address_is_used_again(profd, start):
    target = start("-DPOINTERS")
    recording = profd.attach(target.pid, events="alloc", alloc_interval="16K", **ATTACH)
    target.do("leak", "frees_and_reuses")
    report = profd.report(recording.stop().path)
    assert "frees_and_reuses" in sites(report["allocations"])
    assert sites(report["live"]) == ["leak"]


def test_a_file_whose_frees_cannot_be_routed_shows_no_false_leak(profd, start):
    target = start("-DPOINTERS", *BUILDS["now"])
    recording = profd.attach(target.pid, events="alloc", **ATTACH)
    target.do("compare", "frees_directly", "leak_mapping")
    assert live(profd, recording) == {"leak_mapping": 5}
    assert "That file's blocks are missing" in recording.process.stderr


def test_an_allocator_in_the_executable_is_named(profd, start):
    target = start(WORKLOADS / "routed" / "own_malloc.c")
    recording = profd.attach(target.pid, events="alloc", **ATTACH)
    target.do("leak")
    assert live(profd, recording) == {}
    assert "allocator is linked into the executable" in recording.process.stderr


def test_children(profd, start, tmp_path):
    target = start()
    describe = "run_shell (env; grep 'Sig[BIC]' /proc/self/status; ls /proc/self/fd) > "
    target.do(describe + "alone")
    recording = profd.attach(target.pid, events="alloc", crash_dir=crashes.FOLDER, **ATTACH)
    target.do(describe + "routed")
    assert (tmp_path / "routed").read_text() == (tmp_path / "alone").read_text()
    target.hand_to_child()
    target.do("leak")
    assert live(profd, recording) == {"leak": 2}
    assert not target.routed_slots()

    # This one comes from a dormant agent.
    target.hand_to_child()
    recording = profd.attach(target.pid, events="alloc", **ATTACH)
    target.do("leak_more")
    assert live(profd, recording) == {"leak_more": 3}


def test_an_exec_is_told(profd, start):
    target = start()
    recording = profd.attach(target.pid, events="alloc", **ATTACH)
    target.process.send("replace echo replaced; read line")
    target.process.wait_for("replaced")
    recording.stop()
    assert "started another program" in recording.process.stderr


def test_a_page_keeps_the_protection_that_the_program_gave_it(profd, start):
    target = start("-Wl,-z,relro,-z,now", "-DPROTECTS")
    protections = target.protections()
    recording = profd.attach(target.pid, events="alloc", **ATTACH)
    target.do("leak")
    assert live(profd, recording) == {"leak": 2}
    assert target.protections() == protections


def test_code_that_could_install_a_filter_past_libc_is_refused(profd, start):
    target = start("-DBARE_FILTER")
    refusal = profd.run("attach", "--inject", "-e", "alloc", target.pid, status=1)
    assert "past libc" in refusal.stderr
    target.do("call_once")


def test_a_filter_ends_the_routing_first(profd, start):
    target = start()
    recording = profd.attach(target.pid, events="alloc", crash_dir=crashes.FOLDER, **ATTACH)
    target.do("leak", "confine")
    assert not target.routed_slots()
    target.do("leak_more", "fork_once")
    assert live(profd, recording) == {"leak": 2}
    assert "undid its routing" in recording.process.stderr


def test_a_dormant_agent_makes_no_call_that_a_filter_could_kill_for(profd, start):
    target = start()
    profd.attach(target.pid, events="alloc", **ATTACH).stop()
    target.do("confine", "fork_once", "leak")


def test_the_programs_own_handler_and_a_crash(profd, start, tmp_path):
    target = start()
    target.do("set_handler")
    caught = target.caught_signals()
    recording = profd.attach(target.pid, crash_dir=crashes.FOLDER, **ATTACH)
    target.do("recover")
    recording.stop()
    assert target.caught_signals() == caught
    target.do("recover")

    recording = profd.attach(target.pid, crash_dir=crashes.FOLDER, **ATTACH)
    target.process.send("crash")
    target.process.wait(-signal.SIGILL)
    recording.process.wait()
    assert crashes.only_report(tmp_path)["threads"][0]["frames"][0]["function"] == "crash"


@pytest.mark.parametrize("rounds", [6, pytest.param(200, marks=pytest.mark.full)])
def test_a_program_that_loads_forks_and_sets_handlers_meanwhile(profd, processes, start, plugin,
                                                                rounds):
    target = start("-Wl,-z,lazy", "-DPOINTERS")
    # A failed attach shows whether the program had ended, and why.
    processes.callback(print, target.process)
    target.do(f"get_busy {plugin}")
    for turn in range(rounds):
        recording = profd.attach(target.pid, events="alloc,locks", crash_dir=crashes.FOLDER,
                                 **ATTACH)
        target.process.wait_for_cpu(0.02)
        recording.process.signal(signal.SIGKILL if turn % 2 else signal.SIGINT)
        recording.process.wait(None)
    target.do("calm_down", "call_once", "compare")
    assert not target.routed_slots()


def test_it_is_clean_under_valgrind(profd, start, plugin, tmp_path):
    need_tools("valgrind")
    # The loader reads past the end of any search path with $ORIGIN.
    (tmp_path / "known").write_text("{\norigin\nMemcheck:Addr8\nfun:strncmp\nfun:is_dst\n}\n")
    target = start(launcher=["valgrind", "-q", "--error-exitcode=9", "--suppressions=known",
                             "--soname-synonyms=somalloc=nouserintercepts"])
    # Its threads cannot be borrowed, so the program makes profd's calls itself.
    target.do(f"route {INJECTED}")
    recording = profd.attach(target.pid, events="alloc,locks,spans", mode="none")
    target.do(f"route {INJECTED}", "leak", "frees_all", "waits",
              f"open_plugin {os.RTLD_LAZY} {plugin}", "use_plugin", "close_plugin")
    sizes = [event["size"] for event in recording.stop().named("native_allocation")]
    assert sizes.count(2 << 20) == 3 and sizes.count(4 << 20) == 1
    target.do("call_once")
    assert not target.routed_slots()
    target.process.popen.stdin.close()
    target.process.wait()
    assert target.process.stderr == ""
