"""Java and Node.js where profd may sample a process, but not read its memory."""

from pathlib import Path

import pytest

from support import PROFD
from support.node import javascript_functions
from support.profd import SAMPLING_LINE, Recording
from support.workloads import build_workload

SPIN = "function spin() { for (;;); } require('fs').writeSync(1, 'ready\\n'); spin()"
REFUSAL = "profd may not read its memory"


@pytest.mark.nodes(in_ci=[26], only=[26])
def test_the_users_own_perf_map_names_it_and_a_note_gives_the_cause(profd, processes, node):
    target = processes.start(node.executable, "--perf-basic-prof", "--no-logfile-per-isolate",
                             "--interpreted-frames-native-stack", "-e", SPIN)
    target.wait_for("ready")
    guard = build_workload("without_reading.c")
    try:
        path = processes.folder / "x.profd"
        recorder = processes.start(guard, PROFD, "attach", "--collector", "perf", "-o", path,
                                   target.pid)
        recorder.wait_for(SAMPLING_LINE)
        target.wait_for_cpu(0.3)
        profile = Recording(recorder, path).stop()
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink()

    assert sum(REFUSAL in note for note in profile.notes) == 1
    assert not any(map(javascript_functions, profile.samples))
    named = [sample for sample in profile.samples
             if any(frame.function == "spin" for frame in sample.stack)]
    assert len(named) > len(profile.samples) / 2
    assert REFUSAL in processes.run(guard, PROFD, "doctor", target.pid, status=None).stdout
