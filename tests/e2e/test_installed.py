"""What `meson install` lays out works from any prefix, with no help from the source tree."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import PROFD, ROOT
from support.injection import inject_words
from support.made_stream import MadeStream
from support.needs import need_tools
from support.profd import Profd
from support.roots import assert_whole
from support.tmux import Tmux


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["meson", "install", "-C", PROFD.parents[1], "--no-rebuild", "--quiet",
                    "--destdir", folder], check=True)
    return (folder / "usr/local").rename(folder / "another prefix")


def test_the_injected_library_finds_the_agent_beside_it(prefix, processes):
    target = processes.start_ready("sh", "-c", "echo ready; read line")
    processes.run(prefix / "bin" / "profd", *inject_words(target.pid))
    maps = Path(f"/proc/{target.pid}/maps").read_text()
    libraries = set(re.findall(r"/.*libprofd-\w+", maps))
    assert len(libraries) == 2 and all(path.startswith(str(prefix)) for path in libraries)


def test_profd_finds_its_own_libraries(prefix, processes):
    recording = Profd(processes, prefix / "bin/profd").launch(
        "cat", "/proc/self/maps", events="alloc", alloc_interval=1)
    profile = recording.finish()
    assert profile.named("native_allocation")
    assert_whole(profile.samples)
    libraries = re.findall(r"/.*libprofd-\w+", recording.process.stdout)
    assert len(set(libraries)) == 2
    assert all(path.startswith(str(prefix)) for path in libraries)


def test_a_program_builds_against_the_headers(prefix, processes, tmp_path):
    (tmp_path / "main.c").write_text(
        '#include <profd/agent.h>\nint main(void) { profd_counter("answer", 42); }\n')
    [libraries] = {path.parent for path in prefix.rglob("libprofd-agent.so")}
    processes.run("gcc", "main.c", f"-I{prefix}/include", f"-L{libraries}", "-lprofd-agent",
                  f"-Wl,-rpath,{libraries}")
    [counter] = Profd(processes, prefix / "bin/profd").record("./a.out").named("counter")
    assert counter["value"] == 42


def test_man_pages_name_every_command_and_option(prefix, processes, profd):
    need_tools("man")
    pages = "".join(processes.run("env", "MANWIDTH=2000", "man", "-l", path).stdout
                    for path in prefix.glob("share/man/*/*"))
    commands = re.findall(r"^  ([a-z]+)  ", profd.run("--help").stdout, re.MULTILINE)
    assert "record" in commands
    for command in commands:
        assert f"profd {command}" in pages
        options = set(re.findall(r"^  (?:-., )?(--[a-z-]+)", profd.run("help", command).stdout,
                                 re.MULTILINE))
        assert {option for option in options if option not in pages} <= {"--help"}


def test_the_manual_has_no_dead_links():
    for page in ROOT / "README.md", *ROOT.glob("docs/**/*.md"):
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page}: {path}#{anchor}"


SHELLS = {
    "bash": ("bash --norc", ". /usr/share/bash-completion/bash_completion; "
                            ". share/bash-completion/completions/profd"),
    "zsh": ("zsh -f", "fpath+=($PWD/share/zsh/vendor-completions); "
                      "autoload compinit; compinit -u -D"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(prefix, processes, shell):
    need_tools(shell)
    command, set_up = SHELLS[shell]
    tmux = Tmux(processes, columns=200, shell=command, folder=prefix)

    def type_and_expect(keys, text):
        tmux.press("C-u", *keys)
        tmux.wait_for(text)

    type_and_expect([f"PATH=$PWD/bin:$PATH; {set_up}; echo $((6 * 7))th", "Enter"], "42th")
    type_and_expect(["profd att", "Tab"], "profd attach")
    type_and_expect(["profd attach --freq", "Tab"], "profd attach --frequency")
    type_and_expect(["profd attach --mode w", "Tab"], "profd attach --mode wall")
    type_and_expect(["profd report incl", "Tab"], "profd report include/")
    stream = MadeStream(kernel_events=["syscall:fsync"])
    stream.sample("svc::validate", "$(echo valid)")
    stream.save(prefix)
    type_and_expect(["profd annotate val", "Tab"], "profd annotate validate")
    type_and_expect(["profd report --metric syscall:f", "Tab"], "--metric syscall:fsync")
    name = f"n{os.getpid()}-target"
    processes.start(shutil.copy(shutil.which("cat"), processes.folder / name))
    type_and_expect([f"profd attach {name[:-3]}", "Tab"], f"profd attach {name}")
    type_and_expect(["profd record -e alloc,page-f", "Tab"], "-e alloc,page-faults")
    type_and_expect(["profd record -e syscall:fdatas", "Tab"], "-e syscall:fdatasync")
    type_and_expect(["profd record --user nobo", "Tab"], "profd record --user nobody")
    type_and_expect(["profd record -- sha256s", "Tab"], "profd record -- sha256sum")
