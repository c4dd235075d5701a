"""What later releases must keep: reading the first one's stream, and the agent's symbols."""

import re
import subprocess

from support import ROOT
from support.agent import LIBRARIES
from support.readers import read_folded
from support.stream import read_profile

STREAM = ROOT / "tests/fixtures/stream.profd"
AGENT = LIBRARIES / "libprofd-agent.so"
# Programs are linked with these. A new function gets a new version, and none ever goes.
FIRST_VERSION = {
    "profd_allocation_interval", "profd_clock", "profd_closing_answer", "profd_closing_wait",
    "profd_counter", "profd_crash_guard_runtime", "profd_crash_is_armed",
    "profd_crash_prepare_thread", "profd_crash_set_exception", "profd_drop_dead_listeners",
    "profd_failfast", "profd_label_set", "profd_listener_count", "profd_listeners",
    "profd_raise_words", "profd_span_begin", "profd_span_end", "profd_start"}
WRAPPERS = {"_Exit", "__sysv_signal", "_exit", "mlockall", "mprotect", "prctl", "prlimit",
            "prlimit64", "pthread_create", "pthread_sigmask", "setrlimit", "setrlimit64",
            "sigaction", "sigaltstack", "signal", "sigprocmask", "syscall", "thrd_create",
            "bsd_signal", "sigset", "ssignal", "sysv_signal", "madvise", "mmap", "mmap64",
            "munmap", "pkey_mprotect"}


def test_the_stored_stream_is_read_whole(profd):
    report = profd.report(STREAM)
    samples = read_profile(STREAM).samples
    assert (report["recordings"], report["cut"], report["mode"]) == (2, False, "cpu")
    assert report["samples"] == sum(sample.count for sample in samples) == 16
    assert report["weight"] == sum(sample.weight for sample in samples) == 110_197_103
    assert report["events"] == {"label_set": 6, "span_begin": 6, "span_end": 6, "counter": 6,
                                "native_allocation": 3, "native_free": 1}
    assert report["counters"] == [
        {"name": "queue", "count": 6, "min": 0.5, "mean": 1.5, "max": 2.5, "last": 2.5}]
    assert [(span["name"], span["count"]) for span in report["spans"]] == [("request", 6)]
    assert (report["allocations"]["total"], report["live"]["total"]) == (3 << 20, 2 << 20)
    assert report["live"]["sites"][0]["function"] == "remember"
    assert [(wait["function"], wait["call"], wait["samples"]) for wait in report["waits"]] == [
        ("wait_for_stock", "clock_nanosleep", 10)]
    assert {(row["file"], row["line"], row["inlined"]) for row in report["lines"]
            if row["function"] == "add_up"} == {("/src/shop.c", 6, True)}

    folded = read_folded(profd.run("export", STREAM, "-f", "folded").stdout)
    assert "_start;__libc_start_main;__libc_start_call_main;main;price;add_up" in folded
    labelled = [sample for sample in samples if sample.labels.get("route") == "/cart"]
    assert profd.report(STREAM, label="route=/cart")["weight"] == sum(
        sample.weight for sample in labelled)


def test_the_agent_exports_its_headers_and_its_wrappers_alone():
    by_version = {}
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", AGENT], text=True)
    for line in symbols.splitlines():
        _, kind, symbol = line.split()
        name, _, version = symbol.partition("@@")
        if kind != "A":
            by_version.setdefault(version, set()).add(name)
    headers = "".join(path.read_text() for path in (ROOT / "agent/include").rglob("*.h"))
    declared = set(re.findall(r"^PROFD_API .*?\b(profd_\w+)[(\[]", headers, re.MULTILINE))

    assert by_version.pop("") == WRAPPERS
    assert not by_version.pop("PROFD_AGENT_PRIVATE") & declared
    assert by_version["PROFD_AGENT_1"] == FIRST_VERSION
    assert set().union(*by_version.values()) == declared


def test_the_agent_has_a_soname_and_needs_libc_alone():
    dynamic = subprocess.check_output(["readelf", "-d", AGENT], text=True)
    assert re.findall(r"SONAME.*\[(.*)\]", dynamic) == ["libprofd-agent.so.1"]
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= {"libc.so.6", "ld-linux-x86-64.so.2"}
