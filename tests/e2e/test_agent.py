"""A program's own events, spans and labels, and the ways in which a recording meets its agent."""

import os
import signal
from collections import Counter

import pytest

from support import PROFD
from support.agent import AGENT_FLAGS, LIBRARIES, resident_kibibytes
from support.needs import need_root
from support.readers import assert_cause_and_cure
from support.roots import assert_whole
from support.stream import read_profile
from support.tolerance import assert_share


@pytest.fixture
def marked(workload):
    return workload("marked.c", *AGENT_FLAGS)


def play_round(target, number):
    """Returns how many recordings listened to each of the round's two events."""
    target.send()
    target.wait_for(f"round {number}:")
    return target.stdout.splitlines()[-1].split(": ")[1]


def values(profile, name):
    return [next(iter(event.fields.values())) for event in profile.named(name)]


def test_samples_carry_the_labels_and_span_of_their_moment(sampler, marked):
    recording = sampler.launch(marked, "requests", sampler.seconds_for(600))
    profile = recording.finish()

    for function, span in ("serve_42", "special"), ("serve_others", "usual"):
        seen = {(sample.labels["request"] == "42", sample.span)
                for sample in profile.under(function)}
        assert seen == {(function == "serve_42", span)}
    one = sampler.report(profile.path, label="request=42")
    names = {function["name"] for function in one["functions"]}
    assert "serve_42" in names and "serve_others" not in names
    assert one["events"]["span_end"] == 2
    assert_share(profile.share("serve_42") / profile.share("requests"), 0.1, len(profile.samples))

    # The program's own clock, the events' and the samples' are one.
    slack = 2000
    bounds = [list(map(int, line.split())) for line in recording.process.stdout.splitlines()]
    inner = [event for event in profile.named("span_begin", "span_end") if event["depth"] == 2]
    for (before, start, end, after), began, ended in zip(bounds, inner[::2], inner[1::2],
                                                         strict=True):
        assert before - slack <= began.time <= start + slack
        assert end - slack <= ended.time <= after + slack
        assert end - start - slack <= ended["duration"] * 1.001
        assert ended["duration"] <= (after - before + slack) * 1.001
    assert all(inner[4].time <= sample.time <= inner[5].time
               for sample in profile.under("serve_42"))


def test_report_sums_spans_and_counters(profd, marked):
    profile = profd.record(marked, "requests", 0.05, mode="none")
    report = profd.report(profile.path)

    assert (report["mode"], report["samples"], report["lost_events"]) == ("none", 0, 0)
    assert report["events"] == {"span_begin": 20, "span_end": 20, "label_set": 11, "counter": 10}
    assert report["counters"] == [
        {"name": "queue", "count": 10, "min": 0, "mean": 4.5, "max": 9, "last": 9}]
    times = sorted(end["duration"] for end in profile.named("span_end") if end["depth"] == 1)
    span = report["spans"][0]
    assert (span["name"], span["count"], span["total"]) == ("request", 10, sum(times))
    assert [span[key] for key in ("min", "p50", "p90", "p99", "max")] == pytest.approx(
        [times[0], times[4], times[8], times[9], times[9]], rel=0.005)
    text = profd.run("report", profile.path).stdout
    assert all(f"\n{title}\n" in text for title in ("Events", "Spans", "Counters"))


def test_every_kind_of_field_reaches_the_stream_and_survives_a_copy(profd, marked, tmp_path):
    profile = profd.record(marked, "every_field", mode="none",
                           events="runtime,heap,io,gc_*,counter")
    profd.run("export", profile.path, "-o", "copy.profd")

    for each in profile, read_profile(tmp_path / "copy.profd"):
        assert [(event.name, event.fields) for event in each.events if event.name != "image_name"
                ][-5:] == [
            ("runtime_initialized", {}),
            ("gc_moves", {"count": 3, "old_addresses": [1, 2**64 - 1, 3],
                          "new_addresses": [40, 50, 60]}),
            ("iomap_report", {"report": "café \x1b[2J", "old_path": "bad \ufffd", "new_path": ""}),
            ("gc_allocation", {"object": 2**64 - 1, "class": 0, "size": 2**40}),
            ("counter", {"name": "\x1b[31mred", "value": -0.5}),
        ]
    assert "\\x1b[31mred" in profd.run("report", profile.path).stdout


def test_late_listener_learns_what_exists(sampler, processes, marked):
    target = processes.start_ready(marked, "late", sampler.seconds_for(100))
    recording = sampler.attach(target.pid, events="method_enter,thread")
    target.send()
    profile = recording.finish()

    assert {(event.name, event["name"]) for event in profile.events if event.earlier} == {
        ("method_name", "kept"), ("thread_name", "pioneer")}
    assert [event.labels for event in profile.named("method_enter")] == [{"tenant": "early"}]
    assert {(sample.labels["tenant"], sample.span) for sample in profile.under("serve_others")} == {
        ("early", "life")}


def test_recordings_come_and_go_each_with_its_own_events(profd, processes, marked):
    target = processes.start_ready(marked, "on_cue")
    assert play_round(target, 1) == "0 0."
    lists = ["gc", "class", "GC_Resize, class_loaded", "gc_*", "gc"]
    recordings = [profd.attach(target.pid, mode="none", events=each) for each in lists]
    assert play_round(target, 2) == "4 2."

    first = recordings[0].stop()
    recordings[4].process.signal(signal.SIGKILL)
    recordings[4].process.wait(-signal.SIGKILL)
    again = profd.attach(target.pid, mode="none", events="class")
    assert play_round(target, 3) == "2 3."

    profiles = [first, *(each.stop() for each in (*recordings[1:4], again))]
    assert [(values(each, "gc_resize"), values(each, "class_loaded")) for each in profiles] == [
        ([2], []), ([], [2, 3]), ([2, 3], [2, 3]), ([2, 3], []), ([], [3])]
    assert play_round(target, 4) == "0 0."


def test_eighth_recording_is_told_of_the_limit(profd, processes, marked):
    target = processes.start_ready(marked, "on_cue")
    for _ in range(7):
        profd.attach(target.pid, mode="none", events="gc")
    assert_cause_and_cure(profd.run("attach", "--mode=none", "-egc", target.pid, status=1),
                          "already serves 7 recordings")


def assert_family(profile):
    assert Counter(values(profile, "gc_resize")) == {1000: 80, 2000: 40, 3000: 40}
    assert len({event.process.pid for event in profile.named("gc_resize")}) == 81
    assert len({event.thread.tid for event in profile.named("gc_resize")}) == 120
    # A child inherits the labels of the thread that forked it. A new thread or program has none.
    assert {(event["size"], event.labels.get("family")) for event in profile.named("gc_resize")
            } == {(1000, "ours"), (2000, None), (3000, None)}
    assert profile.lost("events") == 0


def test_short_threads_children_and_execs_are_heard(profd, marked):
    profile = profd.record(marked, "family", mode="none", events="gc,exception")

    assert_family(profile)
    throws = profile.named("exception_throw")
    assert_whole(throws, at_least=1)
    assert Counter(event.user_frames[-1].function for event in throws) == {"short_life": 160}
    assert profd.report(profile.path)["exceptions"]["sites"][0]["function"] == "short_life"


def test_ordinary_user_hears_short_children(user, marked):
    user.copy(LIBRARIES / "libprofd-agent.so.1")
    assert_family(user.profd.record("env", f"LD_LIBRARY_PATH={user.home}", user.copy(marked),
                                    "family", collector="ptrace", events="gc"))


def test_more_agents_than_descriptors_are_not_passed_over_in_silence(processes, tmp_path):
    readers = "for i in $(seq 80); do cat <&3 & done 3<&0; wait"
    recorder = processes.start("prlimit", "--nofile=48", PROFD, "record", "--mode=none",
                               "--events=thread", "--", "sh", "-c", readers)
    recorder.wait_for("no descriptors left")
    recorder.popen.stdin.close()
    recorder.wait()
    assert any("ulimit -n" in note for note in read_profile(tmp_path / "profile.profd").notes)


def test_threads_in_another_pid_namespace_get_profds_ids(profd, processes, workload):
    need_root("to make a pid namespace")
    outer = processes.start_ready("unshare", "--pid", "--fork",
                                  workload("marked.c", *AGENT_FLAGS), "on_cue")
    with open(f"/proc/{outer.pid}/task/{outer.pid}/children") as children:
        pid = int(children.read())
    recording = profd.attach(pid, mode="none", events="gc")
    play_round(outer, 1)
    assert [event.thread.tid for event in recording.stop().events] == [pid]


def test_events_just_before_sigkill_arrive(profd, marked):
    profile = profd.launch(marked, "killed", events="gc").finish(-signal.SIGKILL)
    assert values(profile, "gc_resize") == list(range(1000))


def test_program_that_closes_its_descriptors_is_still_heard(profd, marked):
    recording = profd.launch(marked, "closer", mode="none", events="gc")
    recording.process.wait_for("ready")
    assert play_round(recording.process, 1) == "1 0."
    recording.process.popen.stdin.close()
    assert values(recording.finish(), "gc_resize") == [1]


def test_attach_says_when_the_descriptor_is_closed(user, marked):
    user.copy(LIBRARIES / "libprofd-agent.so.1")
    target = user.processes.start_ready("env", f"LD_LIBRARY_PATH={user.home}", user.copy(marked),
                                        "closer")
    assert_cause_and_cure(user.profd.run("attach", "--mode=none", "-egc", target.pid, status=1),
                          "has closed its descriptor")
    assert play_round(target, 1) == "0 0."


def test_process_without_an_agent_is_told_how_to_get_one(profd, processes):
    target = processes.start_ready("sh", "-c", "echo ready; read -r line")
    attach = profd.run("attach", "--mode=none", "-e", "alloc", target.pid, status=1)
    record = profd.run("record", "--mode=none", "-e", "gc", "--", "true")
    assert_cause_and_cure(attach, "has no agent")
    assert "LD_PRELOAD" in attach.stderr and "pkg-config" in attach.stderr
    assert "only from Mono, .NET" in record.stderr and "LD_PRELOAD" not in record.stderr


def test_text_that_was_cut_says_so(profd, workload):
    profile = profd.record(workload("long_texts.c", *AGENT_FLAGS), mode="none")
    assert [event["name"] for event in profile.named("span_end")] == ["s" * 63, "s" * 60 + "..."]
    assert [event["value"] for event in profile.named("label_set")] == ["é" * 47, "é" * 46 + "..."]
    assert [event["name"] for event in profile.named("counter")] == ["c" * 4095, "c" * 4096 + "..."]


def test_wrong_event_options_are_named(profd):
    assert_cause_and_cure(profd.run("record", "-e", "gc,alocs", "--", "true", status=2), '"alocs"')
    assert_cause_and_cure(profd.run("record", "--alloc-interval=0", "--", "true", status=2),
                          "--alloc-interval")


def test_dormant_agent_is_small_and_has_no_thread(processes, marked):
    target = processes.start_ready(marked, "idle")
    assert len(os.listdir(f"/proc/{target.pid}/task")) == 1
    assert 0 < resident_kibibytes(target.pid) < 256
