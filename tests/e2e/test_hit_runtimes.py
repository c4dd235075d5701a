"""Under bpf, a kernel event's stack has the frames of the program's own language."""

import pytest

from support.java import describe_java, under_java
from support.node import describe_javascript, under_javascript
from support.stream import describe

pytestmark = pytest.mark.collectors("bpf")

BRIEF_PYTHON = """
import mmap, os

def inner(file):
    os.write(file, bytes(77))

def touch(memory):
    for at in range(0, len(memory), mmap.PAGESIZE):
        memory[at] = 1

def outer():
    file = os.open("/dev/null", os.O_WRONLY)
    for _ in range(50):
        inner(file)
    touch(mmap.mmap(-1, 50 * mmap.PAGESIZE))

outer()
"""


def test_a_brief_python_has_its_functions(profd, collector, python):
    """Its start has hundreds of faults before there is an interpreter to find."""
    profile = profd.record(python.executable, "-S", "-c", BRIEF_PYTHON, collector=collector,
                           mode="none", events="syscall:write,page-faults")

    def under(event, *chain):
        return [hit for hit in profile.hits_of(event) if hit.whole
                and tuple(name for name in hit.functions if name in chain) == chain]
    assert len(under("syscall:write", "<module>", "outer", "inner")) == 50, describe(profile.hits)
    assert len(under("page-faults", "<module>", "outer", "touch")) >= 50, describe(profile.hits)


def record_writes(profd, collector, command):
    recording = profd.launch(*command, collector=collector, events="syscall:write")
    recording.process.wait_for("enough")
    recording.process.send()
    writes = [hit for hit in recording.finish().hits if hit.bytes == 77]
    assert len(writes) >= 400
    return writes


@pytest.mark.jvms(in_ci=[25])
@pytest.mark.parametrize("launcher", [
    pytest.param([], id="expected"), pytest.param(["sh", "-c", '"$@"', "sh"], id="met")])
def test_java_has_its_methods(profd, collector, jvm, launcher):
    writes = record_writes(profd, collector, launcher + jvm.command("Writes"))

    found = under_java(writes, "Writes.main", "Writes.outer", "Writes.inner")
    assert sum(hit.whole for hit in found) >= 0.99 * len(writes), describe_java(writes)


@pytest.mark.nodes(in_ci=[26])
def test_node_has_its_functions(profd, collector, node):
    writes = record_writes(profd, collector, node.command("writes.cjs"))

    found = under_javascript(writes, "outer", "inner", "writeSync")
    assert sum(hit.whole for hit in found) >= 0.99 * len(writes), describe_javascript(writes)
