"""Real programs on Debian's Python, and on others where the standard library is enough."""

import socket
import tempfile
from pathlib import Path

import pytest

from support.needs import need_files, need_tools
from support.pythons import (SCRIPTS, assert_sampled, describe_python, is_complete, is_part_of,
                             python_functions, under_python)
from support.roots import assert_whole
from support.stock import PYTHON
from support.stream import seconds

pytestmark = pytest.mark.collectors("bpf")
REQUESTS = 10
REQUEST_SECONDS = 0.02


@pytest.fixture
def socket_path():
    """A short one, because it may have only 107 bytes."""
    with tempfile.TemporaryDirectory() as folder:
        yield f"{folder}/socket"


def ask(socket_path, request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(socket_path)
        connection.sendall(request)
        with connection.makefile("rb") as answer:
            return answer.readline()


def assert_called_through(samples, *callers):
    wrong = [sample for sample in samples
             if not is_complete(sample) or not is_part_of(callers, python_functions(sample))]
    assert samples and not wrong, describe_python(wrong)
    assert_whole(samples)


def test_flask_under_gunicorn(sampler, processes, socket_path):
    need_tools("gunicorn")
    need_files("/usr/lib/python3/dist-packages/flask")
    request = b"GET /basket HTTP/1.0\r\n\r\n"
    server = processes.start(PYTHON, "-Bm", "gunicorn", "--bind", f"unix:{socket_path}",
                             "--workers", 2, "--threads", 2, "--preload", "--pythonpath", SCRIPTS,
                             "flask_app:app")
    server.wait_for("Booting worker")
    ask(socket_path, request)
    recording = sampler.attach(server.pid)
    for _ in range(REQUESTS):
        assert b"200 OK" in ask(socket_path, request)
    profile = recording.stop()

    assert_sampled(profile.samples, REQUESTS * REQUEST_SECONDS, "basket", "add_up_prices")
    assert_called_through(under_python(profile.samples, "add_up_prices"), "Thread._bootstrap",
                          "ThreadWorker.handle_request", "Flask.__call__", "Flask.wsgi_app",
                          "Flask.dispatch_request", "basket")
    report = sampler.run("report", recording.path).stdout
    assert "add_up_prices" in report and "_PyEval_EvalFrameDefault" not in report


@pytest.mark.pythons(in_ci=["debian", "3.15"])
def test_asyncio_server(sampler, processes, python, socket_path):
    server = processes.start_ready(*python.command("asyncio_server.py", socket_path))
    recording = sampler.attach(server.pid)
    for _ in range(REQUESTS):
        assert ask(socket_path, b"hello\n") == b"hello\n"
    samples = recording.stop().samples

    step = "Handle._run" if python.version >= (3, 11) else "_run"
    assert_sampled(samples, REQUESTS * REQUEST_SECONDS, step, "serve_client", "answer", "compute")
    assert_called_through(under_python(samples, "compute"), "<module>", "run", step)


def test_numpy(sampler):
    need_files("/usr/lib/python3/dist-packages/numpy")
    samples = sampler.record("env", "OPENBLAS_NUM_THREADS=1", PYTHON, SCRIPTS / "matrices.py",
                             frequency=999).samples

    for ours, numpys, library in ("sort", "sort", "_multiarray"), ("invert", "inv", "_linalg"):
        inside = [sample for sample in under_python(samples, "<module>", ours)
                  if python_functions(sample)[-1] == numpys and library in last_call(sample)]
        assert seconds(inside) > 0.05, describe_python(under_python(samples, ours))


def last_call(sample):
    """The files of the native code that the innermost Python frame has called."""
    kinds = [frame.kind for frame in sample.stack]
    return " ".join(Path(frame.path).name
                    for frame in sample.stack[len(kinds) - kinds[::-1].index("interpreted"):])


@pytest.mark.pythons(in_ci=["debian"])
@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(sampler, python, start_method):
    samples = sampler.record(*python.command("pool.py", start_method), frequency=1999).samples

    workers = {sample.process.pid for sample in under_python(samples, "task")}
    assert len(workers) == 2
    for pid in workers:
        assert_sampled([sample for sample in samples if sample.process.pid == pid], 0.05,
                       "worker", "mapstar", "task")


def test_python_embedded_in_gdb(sampler):
    need_tools("gdb")
    samples = sampler.record("gdb", "-batch", "-nx", "-x", SCRIPTS / "gdb_command.py",
                             "-ex", "compute", frequency=1999).samples

    assert_sampled(samples, 0.1, "Compute.invoke", "Slow.invoke")
    for sample in under_python(samples, "Slow.invoke"):
        names = [frame.function if frame.kind == "interpreted" else Path(frame.path).name
                 for frame in sample.user_frames]
        assert is_part_of(["gdb", "Compute.invoke", "gdb", "Slow.invoke"], names), sample.stack
    assert_whole(under_python(samples, "Slow.invoke"))
