"""Allocations, waits and crashes are blamed on the user's code, whatever library lies between."""

import json
import re

import pytest

from support import BUILD
from support.made_stream import Code, MadeStream
from support.needs import need_files
from support.readers import assert_cause_and_cure, pprof_top, read_folded
from support.threads import wait_until_blocked

MIB = 1 << 20
CPP_LEAKS = {"core::leak_string": 2 * MIB, "leak_inlined": 4 * MIB, "leak_shared": 6 * MIB}
CPP_WAITS = {"sleep_inlined", "await_condition", "await_future", "await_input"}
RUST_LEAKS = {"sites::leak_vec": 2 * MIB, "sites::leak_map": 17 << 18,
              "<sites::Sheet as core::clone::Clone>::clone": 6 * MIB}
RUST_WAITS = {"sites::nap", "sites::await_message", "sites::await_input"}
# The source, its compiler and flags, and the right answers.
BUILDS = {
    "g++": ("sites.cc", ["g++"], CPP_LEAKS, CPP_WAITS),
    "rust": ("sites.rs", ["rustc", "-O", "-g"], RUST_LEAKS, RUST_WAITS),
    "rust-without-debug-info": ("sites.rs", ["rustc"], RUST_LEAKS, RUST_WAITS),
    "go": ("sites.go", ["go"], {}, {"main.nap", "main.awaitInput"}),
    "clang-static": ("sites.cc", ["clang++", "-static"], {}, CPP_WAITS),
}


def build(workload, name):
    source, (compiler, *flags), _, _ = BUILDS[name]
    return workload(f"sites/{source}", *flags, compiler=compiler)


def large(rows, name, size):
    """Small blocks are sampled now and then, and weigh half a MiB."""
    return {row[name]: row[size] for row in rows if row[size] > 1.75 * MIB}


@pytest.mark.parametrize("name", [name for name in BUILDS if BUILDS[name][2]])
def test_every_view_gives_the_bytes_to_the_site(profd, workload, tmp_path, name):
    profd.run("record", "--mode=none", "-ealloc", "--", build(workload, name))
    path = tmp_path / "profile.profd"
    expected = pytest.approx(BUILDS[name][2], abs=0.51 * MIB)

    report = profd.report(path, metric="live-bytes")
    assert large(report["live"]["sites"], "function", "total") == expected
    assert large(report["functions"], "name", "self_weight") == expected
    folded = read_folded(profd.run("export", "--metric=live-bytes", "-ffolded").stdout)
    assert {stack.split(";")[-1]: size for stack, size in folded.items()
            if size > 1.75 * MIB} == expected
    if name == "g++":
        profd.run("export", "--metric=live-bytes", "-o", "live.pb.gz")
        top = pprof_top(tmp_path / "live.pb.gz", "-sample_index=inuse_objects")
        assert top["leak_shared"][0] >= 1 and not any("std::" in function for function in top)


@pytest.mark.parametrize("name", BUILDS)
def test_a_wait_is_the_users(profd, processes, workload, name):
    target = processes.start_ready(build(workload, name))
    wait_until_blocked(target.pid)
    profile = profd.attach(target.pid, mode="wall", duration=0.1).finish()
    waiters = {row["function"] for row in profd.report(profile.path)["waits"]}
    # Go's idle threads run nothing of the user's.
    assert {function for function in waiters
            if not re.match(r"runtime[./]|internal/", function)} == BUILDS[name][3]


def test_a_wait_in_a_node_that_loads_libuv_is_the_users(profd, tmp_path):
    node = BUILD / "node-26/bin/node"
    need_files(str(node))
    (tmp_path / "wait.js").write_text(
        "function awaitChild() { require('child_process').execSync('sleep 0.5'); } awaitChild();")
    profd.run("record", "--mode=wall", "--", node, "wait.js")
    waits = profd.report(tmp_path / "profile.profd")["waits"]
    assert "awaitChild" in {row["function"] for row in waits}, waits


def test_a_crash_is_the_users(profd, workload):
    profd.run("record", "--mode=none", "--crash-dir=crashes", "--", build(workload, "rust"),
              "abort", status=None)
    [group] = json.loads(profd.run("crashes", "--json", "crashes").stdout)["groups"]
    assert group["function"] == "sites::give_up"


LIBC, LIBCXX = "/lib/libc.so.6", "/lib/libstdc++.so.6"


@pytest.mark.parametrize("frames, site", [
    (["_start", "main", Code(("fill", "profd_raise_native_allocation"))], "_start;main;fill"),
    (["main", Code(("Shop:Fill ()",), "/app/Shop.exe"),
      Code(("mono_gc_alloc_obj",), "/bin/mono-sgen"),
      Code(("on_allocation",), "/lib/libmono-profiler-profd.so")], "main;Shop:Fill ()"),
    (["main", Code(("qsort",), LIBC), "compare", Code(("strdup",), LIBC)], "main;qsort;compare"),
    (["_start", Code(("std::ios_base::Init::Init",), LIBCXX), Code(("operator new",), LIBCXX)],
     "_start;std::ios_base::Init::Init"),
    ([Code(("on_allocation",), "/lib/libmono-profiler-profd.so")], "[truncated]"),
], ids=["inlined-raise", "mono", "callback", "no-user-code", "only-profd"])
def test_a_stack_ends_at_its_site(profd, tmp_path, frames, site):
    stream = MadeStream("none")
    stream.event("allocation", *frames, size=100, weight=100)
    export = profd.run("export", stream.save(tmp_path), "--metric=alloc-bytes", "-ffolded")
    assert read_folded(export.stdout) == {site: 100}


def test_too_few_bytes_for_a_sample_are_the_reason_given(profd):
    record = profd.run("record", "--mode=none", "-ealloc", "--alloc-interval=1G", "--", "true")
    assert "too few bytes" in record.stderr and "--alloc-interval" in record.stderr
    for metric in "alloc-bytes", "live-bytes":
        export = profd.run("export", "--metric", metric, "-ffolded")
        assert_cause_and_cure(export, "too few bytes")
        assert "-e alloc" not in export.stderr


def test_no_contention_is_the_reason_given(profd):
    profd.run("record", "--mode=none", "-elocks", "--", "true")
    export = profd.run("export", "--metric=lock-time", "-ffolded")
    assert "No thread had to wait" in export.stderr and "-e locks" not in export.stderr


def test_the_group_io_is_not_taken_for_files_and_sockets(profd):
    record = profd.run("record", "--mode=none", "-eio", "--", "true")
    assert "--mode wall" in record.stderr and "LD_PRELOAD" not in record.stderr
