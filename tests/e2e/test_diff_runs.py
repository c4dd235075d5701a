"""profd diff with several runs on a side, which it judges by their spread."""

import json
import random

import pytest

from support.made_stream import MadeStream
from support.readers import assert_cause_and_cure

GATE = "diff", "--fail-above=5"


def passes(profd, before, after, *options):
    status = profd.run(*GATE, *options, *before, "vs", *after, status=None).popen.returncode
    assert status in (0, 1)
    return status == 0


def save_runs(folder, name, runs):
    """Each run maps its functions to their samples."""
    for number, counts in enumerate(runs):
        stream = MadeStream()
        for function, count in counts.items():
            stream.sample("main", function, count=round(count))
        stream.save(folder, f"{name}{number}")
    return [f"{name}{number}" for number in range(len(runs))]


def save_folded(folder, name, counts):
    for number, count in enumerate(counts):
        (folder / f"{name}{number}").write_text(f"main;work {round(count)}\n")
    return [f"{name}{number}" for number in range(len(counts))]


def test_five_runs_a_side_of_which_some_are_disturbed(profd, tmp_path):
    """Runs vary by 3%, and one of each five takes up to twice as long. These are made: real runs
    beside a hog err by a chance that the machine sets, so `./dev bench gate` counts those."""
    chance = random.Random(2)

    def side(name, work=1.0):
        return save_folded(tmp_path, name, [100_000 * work * chance.gauss(1, 0.03) * slowdown
                                            for slowdown in (1, 1, chance.uniform(1, 2), 1, 1)])
    assert sum(passes(profd, side("a"), side("b")) for _ in range(20)) >= 19
    assert not any(passes(profd, side("a"), side("c", 1.3)) for _ in range(20))


@pytest.mark.parametrize("before, after, is_worse", [
    ([100] * 5, [200, 200, 200, 200, 900], True), ([100] * 5, [200, 200, 200, 900, 800], True),
    ([100] * 5, [200, 200, 200, 200, 1], True), ([100] * 5, [130, 130, 130, 130, 10**6], True),
    ([100, 100, 100, 100, 900], [130] * 5, True), ([100] * 3, [200, 200, 900], True),
    ([100], [170, 180], True), ([100], [200, 900], True),
    ([100] * 5, [100, 100, 100, 100, 900], False), ([100, 100, 100, 100, 1], [100] * 5, False),
    ([100, 100, 100, 150, 150], [100, 100, 150, 150, 150], False)])
def test_an_outlier_has_no_say(profd, tmp_path, before, after, is_worse):
    before, after = (save_folded(tmp_path, name, [1000 * count for count in counts])
                     for name, counts in (("a", before), ("b", after)))
    assert passes(profd, before, after) != is_worse


def test_outliers_are_told_of_and_an_empty_run_is_refused(profd, tmp_path):
    runs = save_runs(tmp_path, "a", [{"work": 1000}] * 4 + [{"work": 9000}, {}])
    assert "Outliers  1 of the runs" in profd.run(*GATE, *runs[:2], "vs", *runs[2:5]).stdout
    for sides in [runs[0], "vs", *runs[1:]], [*runs[1:], "vs", runs[0]]:
        process = profd.run(*GATE, *sides, status=1)
        assert "cannot judge a5, a run without samples" in process.stderr and not process.stdout


def test_a_busy_machine_fails_sums_and_not_runs(profd, tmp_path):
    """The machine's speed varies by 5%, and each of 20 functions by 5% more."""
    chance = random.Random(1)

    def side(name, work=1.0):
        for number in range(5):
            speed = chance.gauss(work, 0.05)
            (tmp_path / f"{name}{number}").write_text("".join(
                f"main;f{i} {round(chance.gauss(speed, 0.05) * 100_000 / i)}\n"
                for i in range(1, 21)))
        names = [f"{name}{number}" for number in range(5)]
        (tmp_path / name).write_text("".join((tmp_path / each).read_text() for each in names))
        return names
    verdicts = [(passes(profd, side("a"), side("b")), passes(profd, ["a"], ["b"]),
                 passes(profd, side("a"), side("c", 1.3))) for _ in range(20)]
    as_runs, as_sums, with_more_work = map(sum, zip(*verdicts))
    assert as_runs >= 19 and as_sums < 19 and with_more_work == 0


def test_a_steady_function_is_judged_beside_an_unsteady_one(profd, tmp_path):
    waits = 20_000, 50_000, 30_000, 60_000, 40_000
    before = save_runs(tmp_path, "a", [{"spin": each, "parse": 10_000} for each in waits])
    after = save_runs(tmp_path, "b", [{"spin": each + 9000, "parse": 11_000} for each in waits])
    answer = json.loads(profd.run(*GATE, "--json", *before, "vs", *after, status=1).stdout)
    assert (answer["gate"]["function"], answer["whole"]["verdict"]) == ("parse", "noise")
    assert_cause_and_cure(profd.run(*GATE, *before, "vs", *before), "cannot show a growth")


def test_sides_of_unlike_numbers_of_runs(profd, tmp_path):
    runs = save_runs(tmp_path, "a", [{"work": 10_000 + 10 * i} for i in range(7)])
    process = profd.run(*GATE, "--json", *runs[:2], "vs", *runs[2:])
    answer = json.loads(process.stdout)
    assert (answer["runs"], answer["before"]["scale"]) == ({"before": 2, "after": 5}, 2.5)
    assert not process.stderr
    assert not passes(profd, runs, save_runs(tmp_path, "b", [{"work": 11_000}]))


@pytest.mark.parametrize("basis", ["rate", "share"])
def test_windows_of_unlike_length_are_no_spread(profd, tmp_path, basis):
    before, after = (save_runs(tmp_path, name, [{"one": one * size, "other": (100 - one) * size}
                                                for size in (100, 900, 300)])
                     for name, one in (("a", 50), ("b", 56)))
    assert passes(profd, before, after) and not passes(profd, before, after, "--by", basis)


@pytest.mark.parametrize("basis", ["amount", "share"])
def test_the_page_judges_as_the_command_does(profd, page, tmp_path, basis):
    chance = random.Random(basis)
    before, after = (save_runs(tmp_path, name, [
        {f"f{i}": chance.gauss(50_000, 1500) * (1 + growth * i) * (3 if i % 7 == run else 1)
         for i in range(25)}
        for run in range(count)]) for name, growth, count in (("a", 0, 4), ("b", 0.02, 5)))
    answer = json.loads(profd.run("diff", "--json", "--by", basis, "-o", "diff.html",
                                  *before, "vs", *after).stdout)
    page.open(tmp_path / "diff.html")
    verdicts = page.run("return [...document.querySelectorAll('#functions tbody tr')]"
                        ".map(({cells}) => cells[0].classList[1])")
    assert {row[4]: verdict for row, verdict in zip(page.rows(), verdicts)} == {
        row["name"]: row["self"]["verdict"] for row in answer["functions"]}
    assert verdicts.count("noise") > 3 and verdicts.count("worse") > 0
