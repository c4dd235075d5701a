"""The page beside `profd report --json` and `profd diff --json`, under random views."""

import itertools
import json
import random
import re
from collections import Counter

import pytest

from support.made_stream import STATES, MadeStream
from support.random_recording import THREADS, VIEWS, random_kernel_events, random_recording

UNITS = {"samples": "time", "alloc-bytes": "bytes", "live-bytes": "bytes", "lock-time": "time",
         "exceptions": "count"}
KERNEL_UNITS = {"page-faults": "count", "syscall:*": "count", "syscall:*:time": "time",
                "syscall:*:bytes": "bytes"}
LABELS = ["route=/a", "route=/b", "user=ann"]
SHOWN_STATES = [*STATES[:3], "gil"]
SMALLEST_BRANCH = 0.01
# Hovers along the first row, and less densely along the second.
SCAN_GRAPH = """
    const canvas = document.getElementById("flame"), seen = {};
    document.getElementById("graph").scrollTop = 0;
    const { left, top, width } = canvas.getBoundingClientRect();
    const hover = (x, depth, above) => {
        canvas.dispatchEvent(new PointerEvent("pointermove",
            { clientX: left + x, clientY: top + 15 + 18 * depth }));
        const texts = [...document.querySelectorAll("#tooltip:not([hidden]) :is(b, dd)")]
            .map((each) => each.textContent);
        if (texts.length) seen[above + texts[0]] = [texts[1], texts.at(-1)];
        return `${above}${texts[0]} `;
    };
    const root = hover(10, 0, "");
    for (let step = 0, x = 8; x < width - 8; step++, x += 20) {
        const chain = hover(x, 1, root);
        if (step % 3 === 0) hover(x, 2, chain);
    }
    return seen"""


def share(part, whole):
    percent = 100 * (part / whole) if whole else 0
    shown = min(percent, 99.99) if part < whole else percent
    return "<0.01%" if 0 < percent < 0.005 else f"{shown:.2f}%"


def amount(weight, unit):
    if unit == "count" or (unit == "time" and not weight):
        return f"{weight:,}"
    step, names = (1000, "ns us ms s") if unit == "time" else (1024, "B KiB MiB GiB")
    power = 0
    while power < 3 and weight >= step - 0.5:
        weight, power = weight / step, power + 1
    decimals = 0 if not power or weight >= 99.95 else 1 if weight >= 9.995 else 2
    return f"{weight:.{decimals}f} {names.split()[power]}"


def cells(weight, report):
    unit = (UNITS | KERNEL_UNITS)[report["metric"]]
    return [share(weight, report["weight"]), amount(weight, unit)]


def random_view(chance, metric, frames, seconds):
    pid, tid, _ = chance.choice(THREADS)
    # Events are a millisecond apart, so some ranges end exactly on one.
    start, end = sorted(round(chance.uniform(0, seconds), chance.choice([3, 4])) for _ in range(2))
    choices = {"thread": chance.choice([f"{pid}", f"{pid}/{tid}"]), "label": chance.choice(LABELS),
               "state": chance.choice(SHOWN_STATES if metric == "samples" else STATES[:1]),
               "program": "app" if pid == 10 else "helper", "from": start, "to": end + 0.001}
    likelihood = {"from": 0.5, "to": 0.7}
    return {"metric": metric, "frames": frames} | {
        key: round(value, 4) if key in likelihood else value for key, value in choices.items()
        if chance.random() < likelihood.get(key, 0.35)}


def options_of(view):
    options = [f"--{key}={value}" for key, value in view.items() if key != "thread"]
    return options + [f"--{name}={number}" for name, number
                      in zip(["pid", "thread"], view.get("thread", "").split("/")) if number]


def ask(profd, path, view, *options):
    """The report, or None if the filters leave nothing."""
    run = profd.run("report", "--json", path, *options_of(view), *options, status=None)
    assert run.stdout or "match none" in run.stderr, run
    return json.loads(run.stdout) if run.stdout else None


def assert_table(page, report):
    assert {(row[4], row[5]): row[:4] for row in page.rows()} == {
        (row["name"], row["module"]):
            cells(row["self_weight"], report) + cells(row["total_weight"], report)
        for row in report["functions"] if row["total_weight"]}
    _, whole = cells(report["weight"], report)
    assert f": {whole} in {report['samples']:,} " in page.text("#total")


def assert_menu(page, menu, weights, whole):
    """The heaviest comes first, and each has its share."""
    options = page.options(menu)
    assert [text.rpartition(" · ")[2] for _, text in options] == [
        share(weights[value], whole) for value, _ in options]
    listed = [weights[value] for value, _ in options]
    assert listed == sorted(listed, reverse=True)
    return {value for value, _ in options}


def assert_menus(page, profd, path, view):
    def without(key):
        return {name: value for name, value in view.items() if name != key}

    report = ask(profd, path, without("thread"))
    weights = Counter()
    for row in report["threads"]:
        weights.update(dict.fromkeys([str(row["pid"]), "{pid}/{tid}".format(**row)], row["weight"]))
    assert assert_menu(page, "#thread", weights, report["weight"]) >= {"10", "10/11", "20/20"}
    report = ask(profd, path, without("program"))
    weights = Counter({row["name"]: row["weight"] for row in report["programs"]})
    assert assert_menu(page, "#program", weights, report["weight"]) == {"app", "helper"}
    weights = {label: (ask(profd, path, view | {"label": label}) or {"weight": 0})["weight"]
               for label in LABELS}
    whole = ask(profd, path, without("label"))["weight"]
    assert assert_menu(page, "#label", weights, whole) == set(LABELS)
    if view["metric"] == "samples":
        report = ask(profd, path, without("state"))
        weights = Counter({row["state"]: row["weight"] for row in report["states"]})
        assert assert_menu(page, "#state", weights, report["weight"]) == set(SHOWN_STATES)


def assert_pauses(page, profd, path, view):
    report = ask(profd, path, {key: value for key, value in view.items() if key != "label"})
    rows = report.get("gc", {}).get("generations", [])
    count, total = (sum(row[key] for row in rows) for key in ("pauses", "total"))
    text = page.text("#pauses")
    assert (text.split(" GC pause")[0] or "0") == str(count)
    assert not count or f": {amount(total, 'time')}" in text
    assert count < 2 or text.endswith(f"longest {amount(max(r['max'] for r in rows), 'time')}")
    assert not count or ("any label" in text) == ("label" in view)


def assert_branches(page, report, key):
    """The details and the focused graph have the report's branches, and none that it lacks."""
    branches, path = {}, []
    for row in report[key]:
        path[row["depth"]:] = [row["name"]]
        branches[" ".join(path)] = row
    root = report[key][0]
    # The report leaves out light branches, and the page rounds.
    least = 100 * SMALLEST_BRANCH * root["share"] + 0.01

    def is_light(figure):
        return float(figure.partition("%")[0].lstrip("<")) < least

    details = {f"{root['name']} {row[2].removesuffix(' (inlined)')}": row[:2]
               for row in page.rows(f".{key}")}
    direct = {chain: cells(row["weight"], report) for chain, row in branches.items()
              if row["depth"] == 1}
    assert direct == {chain: figures for chain, figures in details.items()
                      if chain in direct or not is_light(figures[0])}

    page.find(f"#details h2 button[title$={key}]").click()
    boxes = page.run(SCAN_GRAPH)
    for chain, (figures, samples) in boxes.items():
        if chain in branches or not is_light(figures):
            row = branches[chain]
            assert (figures, samples) == ("{} ({})".format(*cells(row["weight"], report)),
                                          f"{row['samples']:,}"), chain
    assert boxes.keys() >= {chain for chain in direct
                            if branches[chain]["weight"] > 0.1 * root["weight"]}


def assert_function(page, profd, path, view, function):
    name = function["name"]
    page.select(name)
    for key in "callers", "callees":
        report = ask(profd, path, view, f"--{key}={name}", "--limit=all")
        assert report[key][0]["weight"] == function["total_weight"]
        assert_branches(page, report, key)
    assert {row[2].split()[0]: row[:2] for row in page.rows(".lines")} == {
        f"{row['file'].rpartition('/')[2]}:{row['line']}": cells(row["total_weight"], report)
        for row in report["lines"]
        if row["function"] == name and row["file"] and row["total_weight"]}
    page.go(view | {"search": f"^{re.escape(name)}$"})
    assert page.text("#matched") == "{} ({}) in 1 function".format(
        *cells(function["total_weight"], report))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full)
                                       for seed in range(1, 20))])
def test_the_page_is_the_report(page, profd, show, tmp_path, seed):
    chance = random.Random(seed)
    path = show(random_recording(chance, tmp_path))
    seconds = profd.report(path)["duration"] / 1e9
    for metric, frames in zip([*UNITS, "samples", "live-bytes", "samples"],
                              chance.sample(VIEWS, 4) + chance.sample(VIEWS, 4)):
        while True:
            view = random_view(chance, metric, frames, seconds)
            print(view)
            page.go(view)
            report = ask(profd, path, view)
            if report and report["weight"]:
                break
            assert page.rows() == [] and page.is_in_sight("#nothing")
        assert_table(page, report)
        assert_menus(page, profd, path, view)
        assert_pauses(page, profd, path, view)
        assert_function(page, profd, path, view,
                        chance.choice([row for row in report["functions"] if row["total_weight"]]))


def test_the_page_is_the_report_for_kernel_events(page, profd, show, tmp_path):
    chance = random.Random(0)
    path = show(random_kernel_events(chance, tmp_path, 0.03))
    assert [value for value, _ in page.options("#metric")] == list(KERNEL_UNITS)[1:]
    assert_table(page, ask(profd, path, {}))
    for metric, frames in zip(KERNEL_UNITS, VIEWS):
        view = {"metric": metric, "frames": frames, "label": "route=/a", "from": 0.02, "to": 0.28}
        page.go(view)
        report = ask(profd, path, view)
        assert_table(page, report)
    assert_menus(page, profd, path, view)
    assert_function(page, profd, path, view, report["functions"][0])


@pytest.mark.parametrize("error, has_row", [(-0.02, False), (2, True)])
def test_the_page_has_the_kernels_totals(page, profd, show, tmp_path, error, has_row):
    path = show(random_kernel_events(random.Random(0), tmp_path, error))
    report = ask(profd, path, {})
    assert ("[no stack]" in [row["name"] for row in report["functions"]]) == has_row
    assert_table(page, report)
    assert f"Quality   {page.text('#quality')}\n" in profd.run("report", path).stdout
    # A range is summed from the single hits.
    page.go({"from": 0, "to": 1})
    assert_table(page, report)
    chance = random.Random(error)
    for metric in ["page-faults", "syscall:*"] * 4:
        view = random_view(chance, metric, chance.choice(VIEWS), report["duration"] / 1e9)
        page.go(view)
        part = ask(profd, path, view)
        if part and part["weight"]:
            assert_table(page, part)
        else:
            assert page.rows() == []


@pytest.mark.parametrize("exported", ["mixed", "managed"])
def test_the_page_has_every_view_whichever_was_exported(page, profd, tmp_path, exported):
    path = random_recording(random.Random(exported), tmp_path)
    profd.run("export", path, "--frames", exported, "-o", "page.html")
    page.open(tmp_path / "page.html")
    assert_table(page, ask(profd, path, {"frames": exported}))
    for metric, frames in itertools.product(["samples", "live-bytes"], VIEWS):
        page.go({"metric": metric})
        page.choose("#frames", frames)
        view = {"metric": metric, "frames": frames}
        assert_table(page, ask(profd, path, view))
        assert f"Quality   {page.text('#quality')}\n" in profd.run(
            "report", path, *options_of(view)).stdout


def growth(change, base):
    grown = change["after"] - change["before"]
    if not change["before"] and not change["after"]:
        return ""
    percent = 100 * grown / base if base else 0
    return "new" if grown and not base else f"{percent:+.{2 if abs(percent) < 100 else 0}f}%"


@pytest.mark.parametrize("basis", ["amount", "rate", "share"])
def test_the_differential_page_is_the_diff(page, profd, tmp_path, basis):
    chance = random.Random(basis)
    for name, steps in ("a", 900), ("b", 1100):
        random_recording(chance, tmp_path, name, steps)
    profd.run("diff", "a", "b", "--by", basis, "-o", "diff.html")
    page.open(tmp_path / "diff.html")
    for view in {}, *({"state": state, "label": chance.choice(LABELS), "frames": frames}
                      for state, frames in zip(SHOWN_STATES, VIEWS)):
        page.go(view)
        diff = json.loads(profd.run("diff", "a", "b", "--by", basis, "--json",
                                    *options_of(view)).stdout)
        verdicts = page.run("return [...document.querySelectorAll('#functions tbody tr')]"
                            ".map(({cells}) => [cells[0].classList[1], cells[2].classList[1]])")
        assert {row[4]: row[:4] + pair for row, pair in zip(page.rows(), verdicts)} == {
            row["name"]: [growth(row[key], base) for key in ("self", "total")
                          for base in (diff["whole"]["before"], row[key]["before"])]
            + [row["self"]["verdict"], row["total"]["verdict"]] for row in diff["functions"]}


@pytest.mark.full
def test_among_millions_of_samples_a_range_is_widened_to_what_the_page_knows(
        page, profd, show, tmp_path):
    chance = random.Random(1)
    stream = MadeStream()
    for _ in range(210):
        for _ in range(3):
            stream.event("native_allocation", chance.choice("abc"), lock=chance.randrange(1, 50),
                         size=64, weight=chance.randrange(64, 9999))
            stream.event("native_free", lock=chance.randrange(1, 50))
        stacks = [stream.stack(["main", name]) for name in "abcd"]
        stream.add(sample_hits={
            "time_deltas": [stream.time] + [1000] * 9999, "stacks": chance.choices(stacks, k=10000),
            "threads": [stream.thread(*THREADS[0])] * 10000, "counts": [1] * 10000,
            "weights": [1000] * 10000, "states": [0] * 10000, "system_calls": [0] * 10000,
            "label_sets": [0] * 10000})
        stream.time += 10_000_000
    path = show(stream.save(tmp_path))
    for metric in "samples", "live-bytes":
        page.go({"metric": metric, "from": 0.5432, "to": 1.2345})
        assert page.text("#range") == "0.54 s – 1.24 s"
        assert_table(page, ask(profd, path, {"metric": metric, "from": 0.54, "to": 1.24}))
