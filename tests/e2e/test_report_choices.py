"""What a reader picks out: --hide, --program, names without their scopes, and times of day."""

import json
import os
import random
from collections import Counter

import pytest

from support.made_stream import PERIOD, Code, MadeStream, kernel, python, truncated
from support.random_recording import FUNCTIONS, VIEWS, random_recording
from support.readers import assert_cause_and_cure
from support.stream import read_profile

SECOND = 10**9
# 2023-11-14 22:13:20 UTC, which is 23:13:20 in the tests' zone.
START = 1_700_000_000 * SECOND
ZONE = os.environ | {"TZ": "CET-1"}
POLL = "<tokio::task::Task<T> as core::future::Future>::poll"


def folded(profd, *options):
    lines = profd.run("export", "-f", "folded", *options).stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


def report(profd, *options):
    return json.loads(profd.run("report", "--json", *options, env=ZONE).stdout)


def ranked(profd, *options):
    table = profd.run("report", "--sort=total", *options).stdout.partition("\nFunctions")[2]
    return [row.split()[-1] for row in table.partition("\n\n")[0].split("\n") if "%" in row]


def test_hidden_frames_give_their_time_to_the_caller(profd, tmp_path):
    stream = MadeStream()
    libc = Code(("write",), "/lib/libc.so.6")
    stream.sample("main", "tokio::run", Code((POLL, "svc::handle", "core::mem::swap")), count=5)
    stream.sample("main", "tokio::run", POLL, "svc::core::pay", libc, kernel("sys_write"), count=3)
    stream.sample("tokio::idle", count=2)
    stream.sample(truncated(1), "tokio::idle")
    stream.sample("main", python("get", "/x/site-packages/flask/app.py"), python("view"))
    stream.save(tmp_path)
    options = ["--hide", "tokio::*, core::*", "--hide=libc.so*,[kernel],flask/*"]
    assert folded(profd, *options) == {
        "main;svc::handle": 5, "main;svc::core::pay": 3, "[hidden frames]": 2, "[truncated]": 1,
        "main;view": 1}
    assert report(profd, *options)["hidden"][:2] == ["tokio::*", "core::*"]
    assert "\nHidden    tokio::*, core::*, libc" in profd.run("report", *options).stdout
    assert "tokio" not in profd.run("diff", "profile.profd", "profile.profd", *options).stdout
    assert "main;tokio::run;" + POLL + ";write;sys_write_[k]" in folded(profd, "--hide=pay")
    run = profd.run("report", "--hide=tokio,main")
    assert "'tokio' matches no function or module" in run.stderr and "'main'" not in run.stderr
    assert_cause_and_cure(profd.run("report", "--hide=,", status=2), "--hide is empty")


@pytest.mark.parametrize("seed", range(2))
def test_hiding_is_the_same_as_striking_names_from_each_stack(profd, tmp_path, seed):
    chance = random.Random(seed)
    random_recording(chance, tmp_path, steps=300)
    for frames in VIEWS:
        hidden = chance.sample([*FUNCTIONS, "serve", "compiled"], 3)
        expected = Counter()
        for stack, count in folded(profd, "--frames", frames).items():
            left = [name for name in stack.split(";") if name not in hidden]
            expected[";".join(left) or "[hidden frames]"] += count
        assert folded(profd, "--frames", frames, "--hide", ",".join(hidden)) == expected


def test_top_hides_frames_too(profd, processes, workload):
    target = processes.start(workload("spin.c"), 600)
    target.wait_for_cpu(0.01)
    text = profd.run("top", "-d", "300ms", "--hide=work", target.pid).stdout
    assert " main\n" in text and " work\n" not in text


def test_a_ranking_by_total_passes_over_chains_of_wrappers(profd, tmp_path):
    stream = MadeStream()
    above = ["_start", "__libc_start_main", *(f"tokio::layer{i}" for i in range(30)), "tokio::poll"]
    stream.sample(*above, "svc::get", "svc::find", "std::sort", "std::swap", count=50)
    stream.sample(*above, "svc::put", "svc::encode", count=20)
    stream.sample(*above, "svc::post", "svc::encode", count=19)
    # Neither of two functions that call each other is the other's wrapper for that.
    for leaf in "x", "y":
        stream.sample(*above, "expression", "term", "expression", "term", leaf, count=5)
    stream.save(tmp_path)
    assert ranked(profd) == ["tokio::poll", "svc::find", "std::swap", "svc::encode", "svc::put",
                             "svc::post", "term", "x", "y"]
    assert "which only call on: 35." in profd.run("report", "--sort=total").stdout
    assert len(ranked(profd, "--limit=all")) == 44
    assert len(report(profd, "--sort=total")["functions"]) == 44


def test_a_function_is_found_without_its_scopes_or_suggested(profd, tmp_path):
    stream = MadeStream()
    stream.sample("main", "svc::validate", count=3)
    stream.sample("main", "svc::validate_all")
    stream.sample("main", "svc::main")
    stream.save(tmp_path)

    def roots(name):
        return [row["name"] for row in report(profd, "--callers", name)["callers"]
                if not row["depth"]]

    assert roots("validate") == ["svc::validate"]
    assert roots("main") == ["main"]
    assert profd.run("report", "--callers=validat").stdout.endswith(
        "similar name:\n  svc::validate\n  svc::validate_all\n")
    assert profd.run("report", "--callees=app::valdiate").stdout.endswith(":\n  svc::validate\n")
    assert "Try a glob" in profd.run("report", "--callers=nothing").stdout


def test_a_program_is_chosen_by_its_last_name(profd, tmp_path):
    stream = MadeStream()
    stream.event("exception_throw", "early", thread=(20, 20, "sh"), method=1)
    for pid, name in (20, "nginx"), (21, "nginx"), (30, "postgres"), (40, "a-long-program-"):
        stream.sample("main", name, thread=(pid, pid, name), count=pid)
    stream.save(tmp_path)
    assert folded(profd, "--program=NGINX") == {"main;nginx": 41}
    assert folded(profd, "--program=nginx", "--metric=exceptions") == {"early": 1}
    assert folded(profd, "--program=post*,a-long-program-name") == {
        "main;postgres": 30, "main;a-long-program-": 40}
    assert folded(profd, "--program=nginx", "--pid=21,30") == {"main;nginx": 21}
    profd.run("export", "--program=postgres", "-o", "part.profd")
    assert {each.process.name for each in read_profile(tmp_path / "part.profd").samples} == {
        "postgres"}
    assert_cause_and_cure(profd.run("report", "--program=redis", status=1), "match none")


def spiky_stream(seconds, spikes, target="app"):
    """A steady tenth of a CPU, and in each second of `spikes` that many ticks of one program."""
    stream = MadeStream(start_unix_time=START, target=target)
    begin = stream.time
    for second in range(seconds):
        stream.time = begin + second * SECOND
        stream.sample("main", "serve", count=100)
        if second in spikes:
            name, ticks = spikes[second]
            stream.sample("main", f"{name}_work", Code(("memcpy",), "/lib/libc.so.6"),
                          thread=(len(name), len(name), name), count=ticks)
        if second % 100 == 99:
            stream.reset()
    stream.time = begin + seconds * SECOND
    return stream


def test_the_busiest_intervals_name_each_spike_in_times_that_the_filters_take(profd, tmp_path):
    spikes = dict.fromkeys(range(20, 30), ("backup", 800)) | {70: ("cron", 400)}
    spiky_stream(120, spikes).save(tmp_path)
    assert report(profd)["busiest_intervals"] == [
        {"start_unix_time": START + start * SECOND, "end_unix_time": START + end * SECOND,
         "weight": (end - start) * ticks * PERIOD, "cpus": pytest.approx(ticks / 1000),
         "program": name, "program_share": pytest.approx(1 - 100 / ticks, abs=1e-4),
         "function": f"{name}_work", "function_share": pytest.approx(1 - 100 / ticks, abs=1e-4)}
        for start, end, name, ticks in [(20, 30, "backup", 900), (70, 71, "cron", 500)]]
    row = profd.run("report", env=ZONE).stdout.partition("Busiest")[2].split("\n")[2].split()
    assert row == ["23:13:40", "23:13:50", "0.90", "88.89%", "backup", "88.89%", "backup_work"]
    for start, end in [row[:2], ["2023-11-14 23:13:40", "23:13:50"], ["20s", "22:13:50Z"],
                       ["2023-11-14T17:13:40-05:00", "30"]]:
        assert report(profd, "--from", start, "--to", end)["weight"] == 9 * SECOND
    assert report(profd, "--from=23:00", "--to=23:13:20.0505")["weight"] == 50 * PERIOD
    profd.run("export", "--from", row[0], "--to", row[1], "-o", "part.profd", env=ZONE)
    assert report(profd, "part.profd")["weight"] == 9 * SECOND
    assert report(profd, "--program=app")["busiest_intervals"] == []
    assert "starts at 2023-11-14 23:13:20 CET, and --from is 2023-11-15 12:00:00" in profd.run(
        "report", "--from=12:00", env=ZONE, status=1).stderr
    for wrong in "24:00", "12:60", "2023-02-30 10:00":
        assert_cause_and_cure(profd.run("report", "--from", wrong, status=2), wrong)


def test_a_long_history_has_wider_intervals_and_passes_midnight(profd, tmp_path):
    spiky_stream(3000, {2905: ("cron", 800)}).save(tmp_path)
    [interval] = report(profd)["busiest_intervals"]
    assert (interval["start_unix_time"] - START, interval["end_unix_time"] - START) == (
        2900 * SECOND, 2910 * SECOND)
    assert interval["weight"] == report(profd, "--from=00:01:40", "--to=0:01:50")["weight"]


def test_the_page_has_programs_for_roots_and_the_clock_on_its_strip(page, profd, tmp_path):
    spiky_stream(120, dict.fromkeys(range(20, 25), ("backup", 800))).save(tmp_path)
    profd.run("export", "-o", "page.html", env=ZONE)
    page.open(tmp_path / "page.html")
    assert [page.hover(depth, 0.9)["name"] for depth in range(3)] == ["all", "backup", "main"]
    assert page.hover(1, 0.1)["name"] == "app" and "75.00%" in page.hover(1, 0.1)["Here"]
    assert {row[4] for row in page.rows()} == {"main", "serve", "backup_work", "memcpy"}
    assert " · 2023-11-14 23:14:" in page.hover_strip(0.5)["name"]
    page.drag_strip(0.19, 0.6)
    start, end = page.text("#range").split(" – ")
    assert start.startswith("23:13:4") and len(start) <= len("23:13:42.85")
    chosen = report(profd, "--from", start, "--to", end)
    assert f" in {chosen['samples']:,} " in page.text("#total")
    page.choose("#program", "backup")
    assert {row[4] for row in page.rows()} == {"main", "backup_work", "memcpy"}

    spiky_stream(3, {}, "the history of the whole host").save(tmp_path)
    profd.run("export", "-o", "short.html", env=ZONE)
    page.open(tmp_path / "short.html")
    page.go({"from": 1, "to": 2.5})
    assert page.text("#range") == "23:13:21 – 23:13:22.5"
