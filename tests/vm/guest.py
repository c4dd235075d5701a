"""Boots the guest, runs one command in it as root, and powers it off."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Sequence

from support import ROOT
from vm.kernel import fetch_kernel

# All that the guest gets of the host's /etc, so that it is configured as a fresh system is.
ETC = ["alternatives", "group", "ld.so.cache", "nsswitch.conf", "os-release", "passwd"]
# Tests that must not run on a real machine look for the last word.
KERNEL_OPTIONS = ("console=ttyS0 loglevel=5 panic=-1 mitigations=off tsc=reliable "
                  "no_timer_check cryptomgr.notests profd.guest")
# As VMware has it: many more are possible than online.
CPUS = "2,maxcpus=128"
KERNEL_TROUBLE = re.compile(r"BUG:|WARNING: CPU|Oops|Kernel panic|detected stall")


def _pack_initramfs(kernel: Path, command: Sequence[str], folder: Path,
                    with_systemd: bool) -> bytes:
    (folder / "etc").mkdir(parents=True)
    (folder / "proc").mkdir()
    subprocess.run(["cp", "-a", *(f"/etc/{name}" for name in ETC), folder / "etc"], check=True)
    shutil.copytree(kernel / "modules", folder / "modules")
    shutil.copy("/bin/busybox", folder)
    shutil.copy(Path(__file__).with_name("init.sh"), folder / "init")
    if with_systemd:
        shutil.copy(Path(__file__).with_name("boot_systemd.sh"), folder / "etc")
    environment = ["PATH=/usr/local/bin:/usr/bin:/usr/sbin", "HOME=/tmp", "LANG=C.UTF-8",
                   f"PYTHONPATH={ROOT / 'tests'}"]
    (folder / "command").write_text(shlex.join(["exec", "/usr/bin/env", *environment, *command]))
    (folder / "project-path").write_text(f"{ROOT}\n")
    names = "\n".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*")))
    return subprocess.check_output(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"],
                                   input=names.encode(), cwd=folder)


def _share(tag: str, path: Path, access: str) -> list[str]:
    escaped = str(path).replace(",", ",,")
    return ["-virtfs",
            f"local,path={escaped},mount_tag={tag},security_model=none,multidevs=remap,{access}"]


def run_in_guest(command: Sequence[str], timeout: float | None = None,
                 with_systemd: bool = False) -> int:
    """Runs in the project's folder, which the guest may write to, and prints to our output.

    `with_systemd` makes that the first process, and the command one of its services.
    Returns the command's exit status, or 1 if the kernel crashed or complained.
    """
    kernel = fetch_kernel()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        (work / "initramfs").write_bytes(
            _pack_initramfs(kernel, command, work / "root", with_systemd))
        subprocess.run([
            "qemu-system-x86_64", "-accel", "tcg", "-cpu", "qemu64,+smap,+smep,+rdtscp",
            "-smp", CPUS, "-m", "2G", "-nodefaults", "-nic", "none", "-display", "none",
            "-no-reboot", "-kernel", str(kernel / "vmlinux"), "-initrd", "initramfs",
            "-append", KERNEL_OPTIONS,
            "-serial", "file:console", "-serial", "stdio", "-serial", "file:status",
            *_share("usr", Path("/usr"), "readonly=on"), *_share("project", ROOT, "readonly=off"),
        ], cwd=work, stdin=subprocess.DEVNULL, timeout=timeout, check=True)
        console = (work / "console").read_text(errors="replace")
        status = (work / "status").read_text()
    if not status or KERNEL_TROUBLE.search(console):
        print(f"The guest's kernel is in trouble:\n{console}", file=sys.stderr)
        return 1
    return int(status)
