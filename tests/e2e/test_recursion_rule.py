"""The callers and callees of a recursive function: a branch counts each sample that holds its
chain, once. test_page_figures.py holds the page to the report."""

import random
import re
from collections import Counter

import pytest

from support.made_stream import MadeStream
from support.tmux import Tmux
from support.tolerance import assert_share


def chains_from(stack, name):
    """Each call of `name` starts a chain, which ends where it meets `name` again."""
    chains = set()
    for start in (at for at, each in enumerate(stack) if each == name):
        for end in range(start, len(stack)):
            chains.add(tuple(stack[start:end + 1]))
            if end > start and stack[end] == name:
                break
    return chains


@pytest.mark.parametrize("seed", range(3))
def test_random_stacks(profd, tmp_path, seed):
    chance = random.Random(seed)
    samples = [(chance.choices("abcd", k=chance.randint(1, 9)), chance.randint(1, 50))
               for _ in range(60)]
    stream = MadeStream()
    for stack, count in samples:
        stream.sample(*stack, count=count)
    path = stream.save(tmp_path)
    for name in "abcd":
        for key, direction in ("callers", -1), ("callees", 1):
            expected = Counter()
            for stack, count in samples:
                expected.update(dict.fromkeys(chains_from(stack[::direction], name), count))
            reported, chain = {}, []
            for row in profd.report(path, **{key: name})[key]:
                chain[row["depth"]:] = row["name"]
                reported[tuple(chain)] = row["samples"]
            assert reported == {chain: count for chain, count in expected.items()
                                if count >= 0.01 * expected[name,]}


def test_the_text_has_every_caller_and_says_what_it_leaves_out(profd, tmp_path):
    stream = MadeStream()
    stream.sample("main", "first", *["walk"] * 40, count=600)
    stream.sample("main", "second", *["walk"] * 30, count=395)
    stream.sample("main", "rare", "walk", "walk", count=5)
    text = profd.run("report", stream.save(tmp_path), "--callers=walk", "-n2").stdout
    assert re.findall(r"([\d.]+)% +\S+ m?s +(.*)", text) == [
        ("100.00", "walk"), ("100.00", "< walk"), ("60.00", "< first < main"),
        ("39.50", "< second < main")]
    assert "Recursive" in text and "Direct callers that are left out, each with under 1%: 1" in text
    assert "Recursive" not in profd.run("report", "--callers=first").stdout


def test_top_has_every_caller_and_keeps_a_long_names_method(profd, processes, workload):
    target = processes.start_ready(workload("two_callers.cc", compiler="g++"))
    tmux = Tmux(processes, columns=110, lines=30)
    tmux.press(f"{profd.program} top --no-inline --interval=100ms --window=1m {target.pid}\n")
    tmux.wait_until(lambda screen: re.search(r"([4-9]\d\d|\d,\d{3}) samples", screen), "it samples")
    tmux.press("p")
    tmux.wait_for("PAUSED")
    tmux.press("Enter")
    screen = tmux.wait_until(lambda screen: screen * ("Esc back" in screen), "callers are shown")
    assert "  Tree<...>::walk\n" in screen
    samples = int(re.search(r"([\d,]+) samples", screen)[1].replace(",", ""))
    callers = screen.partition("Callers (recursive")[2].partition("Callees")[0]
    shares = {name: float(share) / 100
              for share, name in re.findall(r"([\d.]+)% .*?(\w+)\n", callers)}
    assert shares.keys() == {"walk", "first", "second"} and shares["walk"] > 0.99
    assert_share(shares["first"], 2 / 3, samples)
    assert_share(shares["second"], 1 / 3, samples)
