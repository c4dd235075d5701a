"""The fixtures of the end-to-end tests. Their parts are in tests/support."""

import contextlib
import functools
import os

import pytest

from support.host import Host
from support.java import Jvm, jvm_parameters
from support.needs import need_root
from support.node import find_node, node_parameters
from support.processes import Processes
from support.profd import Profd, Sampler
from support.pythons import find_python, python_parameters
from support.user import ordinary_user
from support.workloads import build_workload

COLLECTORS = ["bpf", "perf", "ptrace"]
# What each can keep up on a busy machine. More samples in a second make for shorter tests.
FREQUENCIES = {"bpf": 4999, "perf": 1999, "ptrace": 999}

# Names must come from this machine, not from a server that the developer has set up.
os.environ.pop("DEBUGINFOD_URLS", None)
# Nor may a service that runs on this machine take part.
os.environ["PROFD_SOCKET"] = ""


def pytest_addoption(parser):
    parser.addoption("--max-frequency", type=int, default=max(FREQUENCIES.values()),
                     help="a lower rate for the `sampler` fixture, on a slow machine")


def pytest_generate_tests(metafunc):
    if any(mark.args[0] == "collector, node" for mark in
           metafunc.definition.iter_markers("parametrize")):
        return
    if "collector" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("collectors")
        names = [name for name in COLLECTORS if not marker or name in marker.args]
        metafunc.parametrize("collector", names, indirect=True)
    if "python" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("pythons")
        pythons = python_parameters(**marker.kwargs if marker else {})
        metafunc.parametrize("python", pythons, indirect=True)
    if "jvm" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("jvms")
        metafunc.parametrize("jvm", jvm_parameters(**marker.kwargs if marker else {}),
                             indirect=True)
    if "node" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("nodes")
        nodes = node_parameters(**marker.kwargs if marker else {})
        metafunc.parametrize("node", nodes, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for marker in item.iter_markers("narrow"):
            given = item.callspec.params
            if given["collector"] in marker.args and not (
                    marker.kwargs and marker.kwargs.items() <= given.items()):
                item.add_marker(pytest.mark.full)


@pytest.fixture
def collector(request):
    """Runs the test once for each collector, or for each in its `collectors` mark."""
    if request.param == "bpf":
        need_root("to load BPF programs")
    return request.param


@pytest.fixture
def python(request):
    """Runs the test once for each CPython. The `pythons` mark narrows that."""
    return find_python(request.param)


@pytest.fixture
def jvm(request):
    """Runs the test once for each JVM. The `jvms` mark narrows that."""
    return Jvm(request.param)


@pytest.fixture
def node(request):
    """Runs the test once for each Node.js. The `nodes` mark narrows that."""
    return find_node(request.param)


@pytest.fixture
def workload():
    return build_workload


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as started:
        yield started


@pytest.fixture
def profd(processes):
    return Profd(processes)


@pytest.fixture
def sampler(processes, collector, pytestconfig):
    frequency = min(FREQUENCIES[collector], pytestconfig.getoption("max_frequency"))
    return Sampler(processes, collector, frequency)


@pytest.fixture
def user():
    with ordinary_user() as account:
        yield account


@pytest.fixture
def host():
    """For the service's tests."""
    need_root("to run the service and act as other users")
    with Host() as shared:
        yield shared


@pytest.fixture
def host_apart():
    """The same in a pid namespace of its own, where all processes may be profiled."""
    need_root("to run the service and act as other users")
    with Host(is_apart=True) as shared:
        yield shared


@pytest.fixture
def browser():
    """The mark in_both_browsers overrides this."""
    return "chromium"


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    """Starts a browser when a module first needs it. Only then is Selenium needed."""
    from support.browser import chromium
    from support.firefox import firefox
    with contextlib.ExitStack() as started:
        yield functools.cache(lambda name: started.enter_context(
            firefox(tmp_path_factory.mktemp(name)) if name == "firefox" else chromium()))


@pytest.fixture
def page(drivers, browser):
    from support.browser import Page
    page = Page(drivers(browser))
    yield page
    page.check_console()


@pytest.fixture
def show(profd, page, tmp_path):
    """Exports a recording and opens its page."""
    def export_and_open(path):
        profd.run("export", path, "-o", "page.html")
        page.open(tmp_path / "page.html")
        return path
    return export_and_open
