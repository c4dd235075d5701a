"""--frames and the GIL's figures in the commands that record, on Debian's Python."""

import re
import time

import pytest

from support.made_stream import MadeStream, interpreter, python
from support.readers import read_folded
from support.service import Service
from support.stock import PYTHON

pytestmark = pytest.mark.collectors("bpf")
EVAL = "_PyEval_EvalFrameDefault"
THREADS = """
import sys, threading
def spin():
    while True: pass
threads = [threading.Thread(target=spin, daemon=True) for _ in range(int(sys.argv[1]))]
for thread in threads: thread.start()
print("ready", flush=True)
threading.Event().wait()
"""


def start_spinning(processes, count):
    process = processes.start(PYTHON, "-c", THREADS, count)
    process.wait_for("ready")
    return process


@pytest.mark.parametrize("options, shown", [
    ([], {"spin"}), (["--frames", "native"], {EVAL}),
    (["--frames", "all", "--last", "10s"], {"spin", EVAL})])
def test_attach_shows_the_chosen_frames(profd, collector, processes, tmp_path, options, shown):
    target = start_spinning(processes, 1)
    run = profd.run("attach", target.pid, "-d", 0.3, "-o", "x.folded", *options)
    stacks = read_folded((tmp_path / "x.folded").read_text())
    assert set(";".join(stacks).split(";")) & {"spin", EVAL} == shown
    hottest = re.search(r"^Hottest functions\n.*\n.* (\S+)$", run.stderr, re.MULTILINE)[1]
    assert hottest == ("spin" if "spin" in shown else EVAL)


@pytest.mark.parametrize("view, hottest", [("mixed", "<string> +spin"), ("native", "python3.11 ")])
def test_top_shows_the_chosen_frames(profd, collector, processes, view, hottest):
    target = start_spinning(processes, 1)
    run = profd.run("top", target.pid, "-d", 0.4, "--frames", view, "-n", 1)
    assert re.search(hottest, run.stdout.strip().splitlines()[-1]), run


def test_of_three_busy_threads_one_holds_the_gil_and_two_wait(profd, collector, processes):
    target = start_spinning(processes, 3)
    profd.run("attach", target.pid, "--mode", "wall", "-F", 499, "-d", 1)
    report = profd.report("profile.profd")
    (idle,) = [row for row in report["gil"] if row["tid"] == target.pid]
    busy = [row for row in report["gil"] if row is not idle]
    assert (idle["held_weight"], idle["waited_weight"], len(busy)) == (0, 0, 3)
    held, waited = (sum(row[f"{key}_share"] for row in busy) for key in ("held", "waited"))
    # While the next holder waits for a CPU, nobody has it; and one that has just given it up may
    # need a CPU before it can begin to wait.
    runnable = 3 * (profd.report("profile.profd", state="runnable")["weight"]
                    / sum(row["weight"] for row in busy))
    assert 0 < held < 1.2 and held + waited > 2.7 - runnable
    assert {row["function"] for row in report["waits"] if row["state"] == "gil"} == {"spin"}


def test_a_query_keeps_the_runtime_and_the_gil(host):
    stream = MadeStream()
    stream.sample("_start", interpreter("eval"), python("main"), gil="held")
    stream.end()
    (host.folder / "state/history").mkdir(parents=True)
    (host.folder / "state").chmod(0o700)
    (host.folder / f"state/history/{time.time_ns()}.profd").write_bytes(stream.to_bytes())
    Service(host)

    def query(*options):
        return host.root.profd.run("query", "--since", "@0", *options).stdout

    assert query("-f", "folded", "-o", "-") == "_start;main 1\n"
    assert query("-f", "folded", "-o", "-", "--frames", "native") == "_start;eval 1\n"
    query("-o", "part.profd")
    assert host.root.profd.report("part.profd")["gil"][0]["held_share"] == 1
