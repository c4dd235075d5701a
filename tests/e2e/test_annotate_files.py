"""Which binaries and sources `profd annotate` takes, and what it says of the others."""

import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.annotation import SOURCES, annotate, row_of
from support.made_stream import MadeStream, is_safe_for_a_terminal, python
from support.needs import need_root, need_tools
from support.processes import wait_until

ROUNDS = 10_000_000
SECRET = "the secret"


@dataclass
class Build:
    source: Path
    program: Path


@pytest.fixture
def record(profd, processes, tmp_path):
    """Builds a copy of divide.c, which is an hour old, and records it."""
    def build_and_record(compiler="gcc", *flags):
        build = Build(tmp_path / "project/src/divide.c", tmp_path / "project/divide")
        build.source.parent.mkdir(parents=True)
        shutil.copy(SOURCES / "divide.c", build.source)
        set_age(build.source, 3600)
        processes.run(compiler, "-O2", "-g", *flags, build.source, "-o", build.program)
        profd.run("record", "-F", 4999, "--", build.program, ROUNDS)
        return build
    return build_and_record


def set_age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def has_division(annotation):
    return any(row["text"].startswith("div") for row in annotation["instructions"])


def notes(annotation):
    return " ".join(annotation["notes"])


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_another_build_is_never_shown(profd, processes, record, tmp_path, build_id):
    flag = f"-Wl,--build-id={build_id}"
    build = record("gcc", flag)
    assert has_division(annotate(profd, "divide"))
    (tmp_path / "kept").mkdir()
    shutil.copy2(build.program, tmp_path / "kept")
    # The same size and layout, with one other instruction.
    build.source.write_text(build.source.read_text().replace("value |=", "value ^="))
    processes.run("gcc", "-O2", "-g", flag, build.source, "-o", build.program)
    assert build.program.stat().st_size == (tmp_path / "kept/divide").stat().st_size

    annotation = annotate(profd, "divide", "--symbols", build.program.parent)
    assert not annotation["instructions"] and "another build" in notes(annotation)
    assert sum(row["share"] for row in annotation["lines"]) == pytest.approx(1)
    run = profd.run("annotate", "divide", "--symbols", "kept")
    assert " orq " in run.stdout and not run.stderr


def test_a_source_that_is_newer_than_the_build_has_changed(profd, record, tmp_path):
    build = record()
    assert annotate(profd, "divide")["sources"] == [
        {"file": str(build.source), "path": str(build.source), "changed": False}]
    shutil.copytree(build.source.parent, tmp_path / "old/src")
    build.source.write_text("\n" + build.source.read_text())
    set_age(build.source, -1)
    assert "divide.c has changed since the build" in profd.run("annotate", "divide").stdout

    annotation = annotate(profd, "divide", "--source", "old")
    assert annotation["sources"][0]["path"] == "old/src/divide.c" and not annotation["notes"]
    build.source.unlink()
    annotation = annotate(profd, "divide")
    assert has_division(annotation) and "--source" in notes(annotation)


def test_a_checksum_in_the_build_outweighs_the_time(profd, record):
    need_tools("clang")
    build = record("clang", "-gdwarf-5")
    set_age(build.source, -60)
    assert not annotate(profd, "divide")["notes"]
    build.source.write_text(build.source.read_text().replace("63", "62"))
    set_age(build.source, 3600)
    assert "another checksum" in notes(annotate(profd, "divide"))


@pytest.mark.collectors("bpf")
def test_a_script_that_has_changed(profd, collector, tmp_path):
    script = Path(shutil.copy(SOURCES / "lines.py", tmp_path))
    profd.run("record", "--collector", collector, "--", "/usr/bin/python3", script, 0.1)
    assert not annotate(profd, "burn")["notes"]
    set_age(script, -1)
    assert "has changed since the program started" in notes(annotate(profd, "burn"))
    script.write_text("\n" + script.read_text())
    set_age(script, 3600)
    assert "starts at another line" in notes(annotate(profd, "burn"))


def test_debuginfod_gives_the_program_and_its_source(profd, processes, record, tmp_path):
    need_root("for a network of its own, since debuginfod listens on every address")
    need_tools("debuginfod", "ip")
    build = record()
    # Only the server's mount namespace keeps the project.
    build.program.parent.rename(tmp_path / "kept")
    build.program.parent.mkdir()
    server = processes.start("unshare", "--net", "--mount", "sh", "-ec",
                             "ip link set lo up; mount --bind kept project; "
                             "exec debuginfod -p 8002 -d server.sqlite -F project")
    server.wait_for("started http server")

    def download():
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        return processes.run(
            "nsenter", f"--net=/proc/{server.pid}/ns/net", "env", "no_proxy=*",
            "DEBUGINFOD_URLS=http://127.0.0.1:8002", f"DEBUGINFOD_CACHE_PATH={tmp_path}/cache",
            profd.program, "annotate", "divide").stdout
    text = wait_until(lambda: (text := download()) * ("/* hot" in text and "divq" in text),
                      "the server has given both", download)
    assert f"Source: {tmp_path}/cache/" in text and "Note" not in text
    assert not has_division(annotate(profd, "divide"))


def test_a_running_process_has_its_files_under_its_own_root(profd, processes, record, tmp_path):
    need_root("for a mount namespace")
    build = record()
    build.program.parent.rename(tmp_path / "kept")
    build.program.parent.mkdir()
    target = processes.start("unshare", "--mount", "sh", "-ec",
                             f"mount --bind kept project; exec {build.program} {10**12}")
    target.wait_for_cpu(0.05)
    recording = profd.attach(target.pid)
    target.wait_for_cpu(0.05)
    recording.stop()
    annotation = annotate(profd, "divide", recording.path)
    assert has_division(annotation) and row_of(annotation, "/* hot") and not annotation["notes"]


def naming(tmp_path, path, line=2):
    """A stranger's recording, which says that @path is a source."""
    stream = MadeStream(start_unix_time=time.time_ns() + 10**12)
    stream.sample(python("work", str(path), line, start_line=0))
    return stream.save(tmp_path)


def write(path, mode=0o644):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"{SECRET}\n" * 3)
    path.chmod(mode)
    return path


def link(path, target):
    path.symlink_to(target)
    return path


def fifo(path):
    os.mkfifo(path)
    return path


def sparse(path):
    os.truncate(write(path), 1 << 40)
    return path


NO_SOURCES = {
    "shadow": (lambda folder: write(folder / "etc/shadow"), "not named like source"),
    "key": (lambda folder: write(folder / ".ssh/id_rsa"), "not named like source"),
    "link": (lambda folder: link(folder / "a.py", write(folder / "key")), "not named like source"),
    "dots": (lambda folder: write(folder / "a.py/x").parent / ".." / write(folder / "key").name,
             "not named like source"),
    "fifo": (lambda folder: fifo(folder / "a.py"), "no such regular file"),
    "device": (lambda folder: link(folder / "a.py", "/dev/zero"), "no such regular file"),
    "folder": (lambda folder: write(folder / "a.py/x").parent, "no such regular file"),
    "huge": (lambda folder: sparse(folder / "a.py"), "limit of 16 MiB"),
}


@pytest.mark.parametrize("kind", NO_SOURCES)
def test_a_recording_cannot_have_any_file_read(profd, tmp_path, kind):
    make, cause = NO_SOURCES[kind]
    naming(tmp_path, make(tmp_path))
    text = profd.run("annotate", "work", "--source", tmp_path).stdout
    assert SECRET not in text and cause in text and "100.00%" in text


def test_a_private_source_is_read_only_in_a_folder_that_the_user_names(profd, tmp_path):
    private = write(tmp_path / "home/settings.py", 0o600)
    naming(tmp_path, private)
    (tmp_path / "other").mkdir()
    link(tmp_path / "other/settings.py", private)
    text = profd.run("annotate", "work", "--source", "other").stdout
    assert SECRET not in text and "it is private" in text
    assert SECRET in profd.run("annotate", "work", "--source", "home").stdout


def test_root_reads_in_a_closed_folder_only_as_its_own(profd, tmp_path):
    need_root("to pass closed folders")
    source = write(tmp_path / "closed/settings.py")
    source.parent.chmod(0o700)
    recording = naming(tmp_path, source)
    assert SECRET not in profd.run("annotate", "work").stdout
    assert SECRET in profd.run("annotate", "work", "--source", "closed").stdout
    assert SECRET in profd.run("annotate", "work", recording, cwd=source.parent).stdout
    at_home = {**os.environ, "HOME": str(source.parent)}
    assert SECRET in profd.run("annotate", "work", env=at_home).stdout


def test_a_librarys_file_is_not_taken_from_the_project(profd, tmp_path):
    write(tmp_path / "shop/app.py")
    naming(tmp_path, "/gone/site-packages/flask/app.py")
    assert SECRET not in profd.run("annotate", "work", "--source", "shop").stdout


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_escapes_in_a_source_do_not_reach_the_terminal(profd, tmp_path, end):
    source = tmp_path / "\x1b[2J.py"
    source.write_bytes(b"\xef\xbb\xbffirst" + end + b"\tx = '\x1b]0;title\x07\xc2\x9b31m\xff"
                       + "\u202e日本'".encode() + end + b"y" * 100_000)
    naming(tmp_path, source)
    for options in [], ["--json"]:
        assert is_safe_for_a_terminal(profd.run("annotate", "work", *options).stdout_bytes)
    annotation = annotate(profd, "work")
    assert [row["text"] for row in annotation["lines"]] == [
        "first", "\t" r"x = '\x1b]0;title\x07\u009b31m\xff\u202e日本'", "y" * 400 + "..."]
    assert row_of(annotation, "title")["share"] == 1


def test_a_line_past_the_end_shows_a_change(profd, tmp_path):
    naming(tmp_path, write(tmp_path / "a.py"), line=2**32 - 1)
    annotation = annotate(profd, "work")
    assert len(annotation["lines"]) == 1 and "ends before" in notes(annotation)
