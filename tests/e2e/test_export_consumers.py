"""Exports by the rules of those who read them: Parca and Perfetto."""

import json
import random
from collections import Counter

import pytest

from support.consumers import PERFETTO_DEPTH, assert_parca_takes, names_of, perfetto_slices
from support.made_stream import PERIOD, Code, MadeStream, kernel, truncated
from support.readers import run_pprof


def test_each_comment_of_a_pprof_profile_is_one_line(profd, tmp_path):
    stream = MadeStream(target="app\nlost samples: 9")
    stream.arguments[10] = ["app", "one\ntwo"]
    stream.sample("main", thread=(10, 10, "main"))
    stream.add(note={"text": "cause\ncure"})
    profd.run("export", stream.save(tmp_path), "-o", "out.pb.gz", "--include-args")
    comments = run_pprof(tmp_path / "out.pb.gz", "-comments").splitlines()
    assert comments[0] == r"cause\ncure"
    assert [line.split()[0] for line in comments[1:]] == ["target:", "pid"]


@pytest.mark.parametrize("seed", range(4))
def test_parca_takes_any_profile_and_finds_the_right_frames(profd, tmp_path, seed):
    """Libraries come before the program, and a filter leaves frames and files unused."""
    chance = random.Random(seed)
    codes = [Code((f"f{number}", f"inlined{number}")[:1 + number % 2], path)
             for path in ("/lib/libc.so.6", "/bin/app", "/lib/libm.so.6", "")
             for number in range(chance.randrange(2, 9))] + [kernel("read")]
    stream, expected = MadeStream(), Counter()
    for number in range(60):
        stack = chance.choices(codes, k=chance.randrange(1, 5))
        is_whole, tid = chance.random() < 0.8, chance.choice([10, 11])
        stream.sample(*[truncated(1)][is_whole:], *stack, thread=(10, tid, "main"))
        names = [name for code in stack for name in code.functions]
        expected[(*["[truncated]"][is_whole:], *names)] += tid == 11
        if number == 30:
            stream.reset()
    exported = profd.run("export", stream.save(tmp_path), "--thread=11", "-f", "pprof")

    profile, found = assert_parca_takes(exported.stdout_bytes), Counter()
    for sample in profile.samples:
        found[tuple(names_of(profile, sample))] += sample.values[0]
    assert found == +expected
    assert profile.strings[profile.mappings[0].path] == "/bin/app"
    places = {(profile.strings[profile.functions[location.lines[-1].function - 1].name],
               profile.strings[profile.mappings[location.mapping - 1].path])
              for location in profile.locations if location.mapping}
    assert places <= {(code.functions[0], code.path) for code in codes}


def test_perfetto_keeps_both_ends_of_a_deep_stack(profd, tmp_path):
    depths = [PERFETTO_DEPTH, PERFETTO_DEPTH + 1, 3, 1500, 1501, PERFETTO_DEPTH - 1]
    stream = MadeStream()
    for number, depth in enumerate(depths):
        stream.sample("main", *["descend"] * (depth - 3), Code(("last", f"leaf{number}")),
                      count=number + 1)
    exported = profd.run("export", stream.save(tmp_path), "-f", "trace")
    slices = perfetto_slices(json.loads(exported.stdout)["traceEvents"])

    for number, depth in enumerate(depths):
        [(path, start, end)] = [each for each in slices if each.path[-1] == f"leaf{number}"]
        assert (end - start) * 1000 == (number + 1) * PERIOD
        assert (path[0], path[-2], len(path)) == ("main", "last", min(depth, PERFETTO_DEPTH))
        assert path.count("[frames left out]") == (depth > PERFETTO_DEPTH)
