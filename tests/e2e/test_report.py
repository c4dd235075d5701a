"""`profd report` on streams whose figures are known by construction."""

import gzip
import json
import os
import re
import subprocess
import termios

import pytest

from support.exports import decoded
from support.made_stream import (HOSTILE_NAMES, PERIOD, Code, MadeStream, hostile_stream,
                                 is_safe_for_a_terminal, kernel, truncated)
from support.readers import assert_cause_and_cure

LIBC = "/lib/libc.so.6"
GC_START = 0


def functions(report):
    return {row["name"]: (row["self_samples"], row["total_samples"]) for row in report["functions"]}


@pytest.fixture
def service(tmp_path):
    stream = MadeStream()
    stream.sample("main", "parse", count=70, labels={"request": "1", "user": "ann"})
    stream.sample("main", "send", kernel("tcp_write"), count=20, thread=(10, 11, "io[1]"),
                  labels={"request": "2", "user": "ann"})
    stream.sample("main", "log", count=10, thread=(20, 20, "logger"))
    return stream.save(tmp_path)


def test_text_ranks_functions_and_threads_of_the_default_file(profd, service):
    lines = [line.split() for line in profd.run("report").stdout.splitlines()]
    ranked = [line for line in lines if line and line[0].endswith("%")]
    assert ranked[0] == "70.00% 70.0 ms 70.00% 70.0 ms app parse".split()
    assert ranked[1] == "20.00% 20.0 ms 20.00% 20.0 ms [kernel] tcp_write".split()
    assert ranked[3] == "0.00% 0 100.00% 100 ms app main".split()
    assert ranked[-1] == "10.00% 10.0 ms 20 20 logger logger".split()
    assert "Quality 100 samples, 100.00% whole, 100.00% named, 0 lost".split() in lines


def test_time_is_summed_by_module_and_by_program(profd, service):
    report = profd.report(service)
    assert [(row["name"], row["samples"]) for row in report["modules"] + report["programs"]] == [
        ("app", 80), ("[kernel]", 20), ("app", 90), ("logger", 10)]
    assert re.search(r"Programs\n.*\n +90.00% .* app\n", profd.run("report").stdout)


def branches(report, key):
    return [(row["depth"], row["name"], row["samples"]) for row in report[key]]


def test_callers_and_callees(profd, tmp_path):
    stream = MadeStream()
    stream.sample("main", "read", "lock", kernel("futex"), count=300)
    stream.sample("main", Code(("write", "flush")), "lock", count=600)
    stream.sample("main", "lock", "retry", "lock", count=95)
    stream.sample("main", "rare", "lock", count=5)
    stream.sample("main", "idle", count=1000)
    path = stream.save(tmp_path)

    assert branches(profd.report(path, callers="LO*"), "callers") == [
        (0, "lock", 1000), (1, "flush", 600), (2, "write", 600), (3, "main", 600),
        (1, "read", 300), (2, "main", 300), (1, "main", 95), (1, "retry", 95), (2, "lock", 95)]
    assert branches(profd.report(path, callees="lock", limit=1), "callees") == [
        (0, "lock", 1000), (1, "futex", 300), (1, "retry", 95)]
    assert branches(profd.report(path, callees="*"), "callees")[:2] == [
        (0, "main", 2000), (1, "idle", 1000)]
    text = profd.run("report", "--callers", "lock").stdout
    assert re.search(r"50.00% +1.00 s  lock\n +30.00% +600 ms +< flush < write < main\n", text)
    assert 'matches "unlock"' in profd.run("report", "--callers", "unlock").stdout
    assert_cause_and_cure(profd.run("report", "--callers=a", "--callees=b", status=2),
                          "together")


def test_a_tree_says_when_it_goes_deeper_than_shown(profd, service):
    assert "--limit" in profd.run("report", "--callees=main", "-n1").stdout
    assert "--limit" not in profd.run("report", "--callees=main", "-n2").stdout


def test_matches_that_are_all_too_light_are_not_called_missing(profd, tmp_path):
    stream = MadeStream()
    for number in range(101):
        stream.sample("main", f"step{number}")
    text = profd.run("report", stream.save(tmp_path), "--callers=step*").stdout
    assert "under 1% of them all: 101" in text and "No sampled function" not in text


def test_processes_are_told_apart_by_the_words_that_differ(profd, tmp_path):
    stream = MadeStream()
    for pid, file, count in (20, "a.c", 10), (21, "b.c", 30):
        stream.sample("main", count=count, thread=(pid, pid, "cc"))
        stream.add(definitions={"processes": [
            {"id": pid - 19, "pid": pid, "name": "cc", "arguments": ["cc", "-O2", file, "-g"]}]})
    path = stream.save(tmp_path)

    assert re.search(r"75.00% .* 21  cc +b.c\n +25.00% .* 20  cc +a.c\n",
                     profd.run("report").stdout)
    assert [row["command"] for row in profd.report(path)["processes"]] == [
        "cc -O2 b.c -g", "cc -O2 a.c -g"]


def test_a_recording_without_samples_says_so(profd, tmp_path):
    MadeStream().save(tmp_path)
    assert_cause_and_cure(profd.run("report"), "no samples")


def test_limit_and_sort_choose_the_rows(profd, service):
    assert list(functions(profd.report(service, limit=2))) == ["parse", "tcp_write"]
    assert list(functions(profd.report(service, limit=2, sort="Total"))) == ["main", "parse"]
    assert "Functions (1 of 5)" in profd.run("report", "-n1").stdout


def test_recursion_counts_once_and_inlined_code_has_its_own_row(profd, tmp_path):
    stream = MadeStream()
    stream.sample("main", "walk", "visit", "walk", Code(("walk", "hash"), line=7), count=3)
    stream.sample("main", "walk", Code(("walk",), line=9), count=2)
    report = profd.report(stream.save(tmp_path))
    assert functions(report) == {"main": (0, 5), "walk": (2, 5), "visit": (0, 3), "hash": (3, 3)}
    assert [row["name"] for row in report["functions"] if row["inlined"]] == ["hash"]
    assert [(row["function"], row["line"], row["self_samples"]) for row in report["lines"][:2]] == [
        ("hash", 7, 3), ("walk", 9, 2)]
    assert re.search(r"60.00%.* app.c:7 +app +hash \(inlined\)",
                     profd.run("report", "--lines").stdout)


def test_shares_come_from_weight(profd, tmp_path):
    stream = MadeStream()
    stream.sample("often", count=9, weight=PERIOD)
    stream.sample("long", weight=3 * PERIOD)
    report = profd.report(stream.save(tmp_path))
    assert (report["samples"], report["weight"], report["count"]) == (10, 4 * PERIOD, 4)
    assert [(row["name"], row["self_share"]) for row in report["functions"]] == [
        ("long", 0.75), ("often", 0.25)]


def test_every_shortcoming_is_shown_with_its_cause(profd, tmp_path):
    stream = MadeStream()
    stream.sample("main", Code((), "/lib/gone.so", problem="it was deleted", offset=0x42), count=5)
    stream.sample(truncated(3), "deep", "deeper", count=4)
    stream.sample()
    stream.add(note={"text": "the rate was lowered"})
    for unit, count in (0, 2), (0, 3), (1, 7):
        stream.add(loss={"unit": unit, "cause": "ring full", "count": count})
    report = profd.report(stream.save(tmp_path))
    assert (report["truncated_samples"], report["truncation"]) == (5, {"too_deep": 4, "unknown": 1})
    assert (report["lost_samples"], report["lost_events"], report["events"]) == (5, 7, {})
    assert report["named_share"] == pytest.approx(13 / 18)
    assert functions(report)["gone.so+0x42"] == (5, 5)
    text = profd.run("report").stdout
    for part in ("10 samples, 50.00% whole, 72.22% named, 5 lost", "the rate was lowered",
                 "5  samples  ring full", "--max-depth", "/lib/gone.so: it was deleted"):
        assert part in text


def test_named_callers_do_not_hide_that_the_time_is_unnamed(profd, tmp_path):
    callers = [f"caller{number}" for number in range(19)]
    stream = MadeStream()
    stream.sample(*callers, Code((), "/lib/hot.so"), count=5, weight=9 * PERIOD)
    stream.sample(*callers[2:], Code((), "/lib/outer.so"), Code((), "/lib/outer.so"), "leaf",
                  count=5, weight=PERIOD)
    report = profd.report(stream.save(tmp_path))
    assert (report["named_share"], report["named_self_share"]) == pytest.approx((0.925, 0.1))
    assert [(row["path"], row["share"], row["self_share"]) for row in report["unnamed"]] == [
        ("/lib/hot.so", 0.025, 0.9), ("/lib/outer.so", 0.05, 0)]
    line = "10 samples, 100.00% whole, 92.50% named, 0 lost, 90.00% of self time unnamed"
    assert line in profd.run("report").stdout
    profd.run("export", "-o", "x.html")
    assert line in decoded(tmp_path / "x.html")


def test_wall_time_is_split_by_state_and_wait(profd, tmp_path):
    stream = MadeStream("wall")
    stream.sample("main", "lock", Code(("futex_wait",), LIBC), count=60, state="sleeping",
                  call="futex")
    stream.sample("main", "load", Code(("read",), LIBC), kernel("folio_wait_bit"),
                  kernel("io_schedule"), count=25, state="uninterruptible")
    stream.sample("main", "compute", count=15)
    report = profd.report(stream.save(tmp_path))
    assert [(row["state"], row["samples"]) for row in report["states"]] == [
        ("sleeping", 60), ("uninterruptible", 25), ("running", 15)]
    assert [(row["call"], row["function"], row["samples"]) for row in report["waits"]] == [
        ("futex", "lock", 60), ("folio_wait_bit", "load", 25)]
    assert re.search(r"60.00%.*sleeping +futex +app +lock", profd.run("report").stdout)
    assert profd.report(tmp_path / "profile.profd", state="Running, sleeping")["samples"] == 75


def test_a_wait_is_not_blamed_on_the_preloaded_library(profd, tmp_path):
    stream = MadeStream("wall")
    stream.sample("main", "update", Code(("pthread_mutex_lock",), "/lib/libprofd-preload.so"),
                  Code(("futex_wait",), LIBC), state="sleeping", call="futex")
    assert [row["function"] for row in profd.report(stream.save(tmp_path))["waits"]] == ["update"]


@pytest.mark.parametrize("options, samples", [
    ("--pid 20", 10), ("--pid 10,20", 100), ("--thread 11", 20), ("--thread *o*", 30),
    ("--thread io[1]", 20), ("--thread main --thread 20", 80), ("--thread *o* --pid 10", 20),
    ("--label user=ann", 90), ("--label user=ann --label request=2", 20),
    ("--label request=1 --label request=2", 90), ("--from 60.5ms", 40), ("--to 0.0105", 10),
    ("--from 65.5MS --to 75.5ms", 10), ("--metric samples", 100),
])
def test_filters(profd, service, options, samples):
    report = json.loads(profd.run("report", "--json", *options.split()).stdout)
    assert (report["samples"], report["weight"]) == (samples, samples * PERIOD)


@pytest.mark.parametrize("options", ["--pid 7", "--thread x", "--from 1h", "--state sleeping"])
def test_a_filter_that_matches_nothing_says_so(profd, service, options):
    assert_cause_and_cure(profd.run("report", *options.split(), status=1), "match none of the 100")


@pytest.mark.parametrize("ids", ["10 20", "10\n20\n", "10, 20,"])
def test_ids_as_pidof_and_pgrep_print_them(profd, service, ids):
    assert profd.report(service, pid=ids)["samples"] == 100
    assert profd.report(service, thread=ids)["samples"] == 80


@pytest.fixture
def events_only(tmp_path):
    """Two allocations, at 1 and 2 ms, of which the second stays. Pid 20 then waits for a lock."""
    stream = MadeStream("none")
    for tag in 1, 2:
        stream.event("gc_allocation_sample", "main", size=100, weight=100, tag=tag)
    stream.event("gc_sample_freed", tag=1)
    stream.event("lock_contention", "main", lock=0x10, thread=(20, 20, "waiter"))
    return stream.save(tmp_path)


@pytest.mark.parametrize("options", [
    "--pid 7", "--from 1h", "--metric alloc-bytes --to 0.5ms", "--metric live-bytes --from 1h"])
def test_a_filter_that_matches_no_event_says_so(profd, events_only, options):
    assert_cause_and_cure(profd.run("report", *options.split(), status=1), "match none")


def test_the_part_that_a_time_keeps_is_shown(profd, events_only):
    text = profd.run("report", "--metric=alloc-bytes", "--to=1.5ms").stdout
    assert "keeps 50.00% of the 200 B recorded" in text


def test_a_recording_without_a_leak_asks_for_no_other(profd, events_only):
    process = profd.run("report", "--metric=live-bytes", "--to=0.5ms")
    assert "no live blocks" in process.stderr and "-e alloc" not in process.stderr
    assert "-e exception" in profd.run("report", "--metric=exceptions").stderr


def test_the_quality_of_live_blocks_leaves_out_those_freed_after_a_reset(profd, tmp_path):
    stream = MadeStream("none")
    stream.event("gc_allocation_sample", "main", size=100, weight=100, tag=1)
    for tag in 2, 3, 4:
        stream.event("gc_allocation_sample", truncated(1), Code(()), size=100, weight=100, tag=tag)
    stream.reset()
    for tag in 2, 3:
        stream.event("gc_sample_freed", tag=tag)
    report = profd.report(stream.save(tmp_path), metric="live-bytes")
    assert (report["samples"], report["truncation"], report["named_share"]) == (
        2, {"no_rule": 1}, 0.5)


def test_methods_whose_values_pass_the_limit_are_mentioned(profd, tmp_path):
    stream = MadeStream("none")
    for method in 1, 2:
        stream.event("method_name", method=method, title=stream.string(f"run{method}"))
        stream.event("call_value", method=method, context=0, kind=1, index=0, name=0,
                     value=stream.string("7"))
    stream.save(tmp_path)
    assert "More methods have values" in profd.run("report", "-n1").stdout
    assert "More methods" not in profd.run("report", "-n2").stdout


def test_a_generation_without_pauses_has_all_its_keys(profd, tmp_path):
    stream = MadeStream("none")
    stream.event("gc_event", phase=GC_START, generation=1)
    assert profd.report(stream.save(tmp_path))["gc"]["generations"] == [{
        "generation": 1, "collections": 1,
        **dict.fromkeys(["pauses", "total", "min", "p50", "p90", "p99", "p999", "max"], 0)}]


def test_unfinished_waits_obey_the_filters(profd, events_only):
    assert [profd.report(events_only, pid=pid)["locks"]["unfinished"] for pid in (10, 20)] == [0, 1]


@pytest.mark.parametrize("arguments, cause", [
    ("query --since 2600-01-01", "not before"), ("report --pid=,", "--pid"),
    ("report --state=", "--state"),
    ("report --pid x", "--pid"), ("report --label x", "--label"), ("report --state x", "--state"),
    ("report --from soon", "soon"), ("report --from 2 --to 1", "--to"), ("report -n x", "--limit"),
    ("report --metric x", "--metric"), ("report --sort x", "--sort"), ("report --lnes", "--lnes"),
    ("report --pid", "--pid"), ("report - -", "only once"), ("reprot", "no command"),
])
def test_wrong_usage(profd, service, arguments, cause):
    assert_cause_and_cure(profd.run(*arguments.split(), status=2), cause)


def test_help_and_suggestions(profd):
    assert "--lines" in profd.run("help", "report").stdout
    assert "export" in profd.run("--help").stdout
    assert re.fullmatch(r"profd \d+\.\d+\.\d+\n", profd.run("--version").stdout)
    assert "Did you mean `profd export`?" in profd.run("Exprt", status=2).stderr


def test_resets_late_names_and_joined_recordings_add_up(profd, tmp_path):
    first = MadeStream()
    first.sample("main", "a", count=1)
    first.reset()
    first.sample("b", "wrong", count=2)
    first.end()
    first.name(first.frame(Code(("wrong",))), Code(("a",)))
    second = MadeStream()
    second.sample("main", "a", count=4)
    second.end()
    joined = tmp_path / "joined"
    joined.write_bytes(b"".join(subprocess.check_output(["zstd"], input=stream.to_bytes())
                                for stream in (first, second)))
    with joined.open("rb") as file:
        process = profd.run("report", "--json", "-", stdin=file)
    report = json.loads(process.stdout)
    assert functions(report) == {"a": (7, 7), "main": (0, 5), "b": (0, 2)}
    assert (report["recordings"], report["duration"], process.stderr) == (2, 7 * PERIOD, "")


def test_packets_and_values_from_a_newer_writer_are_skipped(profd, service):
    stream = MadeStream()
    stream.add(sample_hits={"counts": [2], "weights": [PERIOD], "states": [77]})
    stream.end()
    packet_with_field_15 = b"\x0a\x03\x7a\x01x"
    service.write_bytes(stream.to_bytes() + packet_with_field_15)
    assert [(row["state"], row["samples"]) for row in profd.report(service)["states"]] == [
        ("unknown", 2)]


def test_hostile_names_stay_text(profd, tmp_path):
    path = hostile_stream().save(tmp_path)
    assert set(HOSTILE_NAMES) < set(functions(profd.report(path)))
    path.write_bytes(path.read_bytes().replace(b"<script>", b"\xff\xfe\xc3(bad!"))
    assert "\ufffd\ufffd\ufffd(bad!" in functions(profd.report(path))
    for options in [], ["--lines"]:
        assert is_safe_for_a_terminal(profd.run("report", *options).stdout_bytes)


def test_long_names_fit_a_terminal(profd, tmp_path):
    stream = MadeStream()
    stream.sample("start_" + "日本" * 100 + "_end")
    stream.save(tmp_path)
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 90))
    profd.run("report", stdout=terminal)
    os.close(terminal)
    with open(screen, encoding="utf-8") as lines:
        line = next(line for line in lines if "start_" in line).rstrip()
    assert line.endswith("_end") and 86 < len(line) + line.count("日") + line.count("本") <= 90


def test_a_cut_file_is_read_up_to_its_last_whole_packet(profd, tmp_path):
    stream = MadeStream()
    stream.sample("main", count=3)
    stream.sample("main", count=4)
    (tmp_path / "profile.profd").write_bytes(stream.to_bytes()[:-2])
    process = profd.run("report", "--json")
    assert_cause_and_cure(process, "cut short")
    report = json.loads(process.stdout)
    assert (report["samples"], report["cut"]) == (3, True)


def made_with(**packet):
    stream = MadeStream()
    stream.add(**packet)
    return stream.to_bytes()


BAD_FILES = {
    "is empty": lambda: b"",
    "perf.data": lambda: b"PERFILE2" + bytes(100),
    "pprof": lambda: gzip.compress(b"x"),
    "not a profd recording": lambda: b"main;work twelve\n",
    "is not a profd": lambda: subprocess.check_output(["zstd"], input=b"\n\x02hello"),
    "version 2": lambda: made_with(header={"magic": "profd", "version": 2}),
    "never defined": lambda: made_with(sample_hits={"stacks": [5]}),
    "differ in length": lambda: made_with(sample_hits={"counts": [1], "weights": [1, 2]}),
    "292 years": lambda: made_with(sample_hits={"weights": [2**62] * 3}),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_its_cause_and_cure(profd, tmp_path, cause):
    (tmp_path / "profile.profd").write_bytes(BAD_FILES[cause]())
    process = profd.run("report", status=1)
    assert_cause_and_cure(process, cause)
    assert not process.stdout


def test_a_missing_file_a_folder_and_a_full_disk(profd, service, tmp_path):
    assert_cause_and_cure(profd.run("report", "absent", status=1), "No such file")
    assert_cause_and_cure(profd.run("report", tmp_path, status=1), "directory")
    with open("/dev/full", "wb") as full:
        assert_cause_and_cure(profd.run("report", stdout=full, status=1), "No space")
