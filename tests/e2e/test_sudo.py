"""Under sudo: who owns the outputs, which links are followed, --open and `record --user`."""

import os
import pwd
import stat
from pathlib import Path
from urllib.parse import unquote

import pytest

from support.made_stream import MadeStream, python
from support.needs import need_root
from support.processes import wait_until
from support.readers import assert_cause_and_cure

NOBODY = pwd.getpwnam("nobody")
OWNER = NOBODY.pw_uid, NOBODY.pw_gid
BROWSER = """#!/bin/sh
{ echo "$1"; id -u; id -G; echo "$HOME $WAYLAND_DISPLAY $SUDO_UID"; grep SigBlk /proc/self/status
  head -n 1 "${1#file://}" 2>&1; } > "$0.part"
mv "$0.part" "$0.seen"
"""


def save_recording(folder):
    stream = MadeStream()
    stream.sample("main", "work", count=3)
    stream.save(folder, "in.profd")


@pytest.fixture
def sudo(user, processes, profd):
    """Runs profd as sudo does: from a parent with the user's variables, which it mostly drops."""
    need_root("to be two users")
    save_recording(user.home)

    def run(*words, status=0, **variables):
        return processes.run(
            "sh", "-c", '"$@"; exit', "sudo", "env", "-i", f"SUDO_UID={NOBODY.pw_uid}",
            f"SUDO_GID={NOBODY.pw_gid}", "HOME=/root", f"PATH={os.defpath}", "PROFD_SOCKET=",
            f"TMPDIR={user.home}", profd.program, *words,
            cwd=user.home, env={"PATH": os.defpath, **variables}, status=status, umask=0o022)
    return run


def owner_and_mode(path):
    status = path.stat()
    return (status.st_uid, status.st_gid), stat.S_IMODE(status.st_mode)


def plant(link, target):
    link.symlink_to(target)
    os.lchown(link, *OWNER)


class Browser:
    def __init__(self, folder):
        self.program = folder / "browser"
        self.program.write_text(BROWSER)
        self.program.chmod(0o755)

    def take(self):
        """The page, and the other lines that the script wrote."""
        seen = self.program.with_suffix(".seen")
        wait_until(seen.exists, "the browser has run")
        address, *facts = seen.read_text().splitlines()
        seen.unlink()
        return Path(unquote(address.removeprefix("file://"))), facts


def test_every_output_is_the_users(sudo, user):
    for name in "x.html", "x.pb.gz", "x.folded":
        sudo("export", "in.profd", "-o", name)
        assert owner_and_mode(user.home / name) == (OWNER, 0o644)
    sudo("diff", "in.profd", "in.profd", "-o", "diff.html")
    assert owner_and_mode(user.home / "diff.html") == (OWNER, 0o644)
    sudo("record", "--crash-dir", "new/crashes", "--", "sh", "-c", "kill -SEGV $$", status=139)
    assert owner_and_mode(user.home / "profile.profd") == (OWNER, 0o600)
    made = [user.home / "new", *(user.home / "new").rglob("*")]
    assert any(path.suffix == ".json" for path in made)
    assert {owner_and_mode(path)[0] for path in made} == {OWNER}


@pytest.mark.parametrize("target, words", [
    ("settings", "record -o link -- true"), ("new", "export in.profd -f html -o link"),
    (".", "export in.profd -f folded -o link/settings"), ("pipe", "export in.profd -fhtml -o link"),
    (".", "diff in.profd in.profd -o link/x.html"), (".", "record --crash-dir link/new -- true")])
def test_a_planted_link_is_not_followed(sudo, user, tmp_path, target, words):
    (tmp_path / "settings").write_text("root's")
    os.mkfifo(tmp_path / "pipe")
    plant(user.home / "second", tmp_path / target)
    (user.home / "link").symlink_to("second")
    assert_cause_and_cure(sudo(*words.split(), status=1), "symbolic link")
    assert sorted(os.listdir(tmp_path)) == ["pipe", "settings"]
    assert (tmp_path / "settings").read_text() == "root's"


@pytest.mark.parametrize("target", ["fd/0", "task/PID/fd/0", "cwd/new"])
def test_a_planted_link_into_procfs_is_not_followed(sudo, user, tmp_path, target):
    settings = tmp_path / "settings"
    settings.write_text("root's")
    with settings.open() as file:
        holder = user.processes.start("sh", "-c", "touch ready; exec sleep 600", stdin=file)
    wait_until((user.home / "ready").exists, "the user holds the file")
    plant(user.home / "out.folded", f"/proc/PID/{target}".replace("PID", str(holder.pid)))
    assert_cause_and_cure(sudo("export", "in.profd", "-o", "out.folded", status=1), "symbolic link")
    assert settings.read_text() == "root's"


def test_a_folder_named_fd_holds_no_descriptors(sudo, user, tmp_path):
    (tmp_path / "settings").write_text("root's")
    (user.home / "fd").mkdir()
    plant(user.home / "fd/3", tmp_path / "settings")
    process = sudo("export", "in.profd", "-ffolded", "-o", "/proc/self/cwd/fd/3", status=1)
    assert_cause_and_cure(process, "symbolic link")


def test_roots_own_descriptors_are_written(profd, processes, tmp_path):
    save_recording(tmp_path)
    (tmp_path / "link").symlink_to("/dev/stdout")
    for name in "/dev/stdout", "/proc/self/fd/1", ">(cat)", "link":
        script = f'"$0" export in.profd -f folded -o {name} | cat'
        assert processes.run("bash", "-c", script, profd.program).stdout == "main;work 3\n"


@pytest.mark.parametrize("owner, mode, is_shown", [
    ((0, 0), 0o700, False), ((1, 1), 0o750, False), ((0, 0), 0o711, True),
    (OWNER, 0o700, True), ((0, NOBODY.pw_gid), 0o750, True)])
def test_a_source_is_shown_where_the_user_could_reach_it(sudo, user, owner, mode, is_shown):
    source = user.home / "outer/inner/settings.py"
    source.parent.mkdir(parents=True)
    source.write_text("the secret\n" * 3)
    os.chown(user.home / "outer", *owner)
    (user.home / "outer").chmod(mode)
    (user.home / "link.py").symlink_to(source)
    for path in source, user.home / "link.py":
        stream = MadeStream()
        stream.sample(python("work", str(path), start_line=0))
        text = sudo("annotate", "work", stream.save(user.home)).stdout
        assert ("the secret" in text, "private" in text) == (is_shown, not is_shown)


def test_a_link_planted_during_the_recording_is_not_followed(sudo, user, tmp_path):
    (user.home / "out").mkdir()
    process = sudo("record", "--user", "nobody", "-o", "out/x.folded", "--",
                   "sh", "-c", f"mv out moved && ln -s {tmp_path} out", status=1)
    assert "symbolic link" in process.stderr and not os.listdir(tmp_path)


def test_a_link_to_the_users_own_place_is_followed(sudo, user):
    plant(user.home / "here", ".")
    plant(user.home / "latest.folded", "here/today")
    plant(user.home / "nowhere.folded", "/dev/null")
    for name in "latest.folded", "nowhere.folded":
        sudo("export", "in.profd", "-o", name)
    assert (user.home / "today").read_text() == "main;work 3\n"


@pytest.mark.parametrize("words", ["record --open -- true", "report --open in.profd"])
def test_the_browser_is_the_users(sudo, user, words):
    browser = Browser(user.home)
    sudo(*words.split(), BROWSER=str(browser.program), WAYLAND_DISPLAY="wayland-7")
    page, facts = browser.take()
    assert facts == [str(NOBODY.pw_uid), str(NOBODY.pw_gid), f"{NOBODY.pw_dir} wayland-7 ",
                     "SigBlk:\t" + "0" * 16, "<!DOCTYPE html>"]
    assert owner_and_mode(page) == (OWNER, 0o600)


@pytest.fixture
def opener(profd, tmp_path):
    save_recording(tmp_path)

    def run(*words, status=0, **variables):
        return profd.run(*words, status=status, env={
            "PATH": os.defpath, "TMPDIR": str(tmp_path), "PROFD_SOCKET": "", **variables})
    return run


@pytest.mark.parametrize("words, name", [
    ("export in.profd", "profd-*.html"), ("export in.profd -o #1.html", "#1.html"),
    ("export in.profd -o part.profd", "profd-*.html"), ("diff in.profd in.profd", "profd-*.html"),
    ("diff in.profd in.profd -o d.html", "d.html"), ("attach -d 1ms -o a.html PID", "a.html")])
def test_open_shows_the_page(opener, processes, tmp_path, words, name):
    browser = Browser(tmp_path)
    words = words.replace("PID", str(processes.start("cat").pid))
    process = opener(*words.split(), "--open", BROWSER=f"no-such-browser:{browser.program} %s")
    page, _ = browser.take()
    assert [page] == list(tmp_path.glob(name)) and page.name in process.stderr
    assert page.read_text().endswith("</html>\n")
    assert (f"{name} holds source text" in process.stderr) == (name in ("#1.html", "a.html"))


def test_open_without_a_browser_names_the_page(opener, tmp_path):
    process = opener("report", "--open", "in.profd")
    [page] = tmp_path.glob("*.html")
    assert_cause_and_cure(process, f"no desktop here to show {page}")
    assert process.stdout == opener("report", "in.profd").stdout
    assert_cause_and_cure(opener("export", "--open", "in.profd", BROWSER="no-such-browser"),
                          "cannot start a browser")


@pytest.mark.parametrize("words", [
    "record --open -o x.pb.gz -- touch ran", "record --open -o - -- touch ran",
    "export in.profd --open -f folded", "diff in.profd in.profd --open -o -",
    "query --open -o x.folded --socket none"])
def test_open_needs_a_page(opener, tmp_path, words):
    assert_cause_and_cure(opener(*words.split(), status=2), "--open")
    assert os.listdir(tmp_path) == ["in.profd"]


def test_record_runs_the_command_as_a_user(sudo, user):
    process = sudo("record", "--user", NOBODY.pw_uid, "--", "sh", "-c",
                   'grep -E "^(Uid|Gid|Groups|CapPrm)" /proc/self/status; '
                   'echo "$USER $HOME $SUDO_UID"')
    assert process.stdout.split() == [
        "Uid:", *[str(NOBODY.pw_uid)] * 4, "Gid:", *[str(NOBODY.pw_gid)] * 4,
        "Groups:", str(NOBODY.pw_gid), "CapPrm:", "0" * 16, "nobody", NOBODY.pw_dir]


def test_a_command_of_another_user_is_sampled(sampler, user, workload):
    need_root("to be two users")
    profile = sampler.record(user.copy(workload("spin.c")), sampler.seconds_for(100), 2,
                             user="nobody")
    assert profile.share("main", "descend", "descend", "work") > 0.5


def test_a_command_of_another_user_raises_events(profd, processes, user, tmp_path):
    need_root("to be two users")
    user.copy_agent()
    user.home.chmod(0o755)
    processes.run(user.profd.program, "record", "--user=nobody", "-e", "alloc",
                  "--alloc-interval=1", "--", "ls", "/")
    assert profd.report(tmp_path / "profile.profd", metric="alloc-bytes")["weight"] > 0


@pytest.mark.parametrize("closed", ["agent", "agent/libprofd-preload.so"])
def test_a_library_that_the_user_cannot_read_is_refused(processes, user, tmp_path, closed):
    need_root("to be two users")
    library = user.copy_agent()
    (user.home / closed).chmod(0o700)
    record = user.profd.program, "record", "--user=nobody"
    process = processes.run(*record, "-e", "alloc", "--", "echo", "ran", status=1)
    assert_cause_and_cure(process, f"{library}, which user nobody cannot read")
    assert not process.stdout and not os.listdir(tmp_path)
    processes.run(*record, "--", "true")


def test_a_user_that_cannot_be_had(user):
    assert_cause_and_cure(user.profd.run("record", "--user=no-such-user", "true", status=2),
                          "no such user")
    assert_cause_and_cure(user.profd.run("record", "--user=root", "true", status=1), "only root")
