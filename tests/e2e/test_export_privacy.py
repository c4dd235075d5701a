"""What exports for sharing leave out: the commands' arguments and the kernel's addresses."""

import json
import sys
import urllib.request

import pytest

from support.exports import EXPORT_NAMES, decoded, kernel_addresses
from support.host import inner_pid
from support.made_stream import Code, MadeStream, kernel
from support.readers import pprof_top
from support.service import Service

SECRET = "hunter2-s3cr3t"
CHILDS_SECRET = "t0ken99"
ADDRESS = 0xffffffff8d2a41b7
# It names itself after its command line, as npm does.
SCRIPT = """import ctypes, sys, time
ctypes.CDLL(None).prctl(15, ("job " + sys.argv[1]).encode())
print("ready", flush=True)
while time.process_time() < float(sys.argv[2]):
    pass
"""


def stream_with_secrets(target=f"app --password={SECRET}"):
    stream = MadeStream(target=target)
    stream.arguments = {10: ["app", f"--password={SECRET}"], 20: ["npm", "exec", CHILDS_SECRET]}
    stream.sample("main", Code((), "/lib/x.so", problem=f"it lies in /{SECRET}/lib"), count=5)
    stream.sample("main", thread=(20, 20, f"npm exec {CHILDS_SECRET}"[:15]))
    stream.event("gc_allocation_sample", "main", size=8, weight=8, tag=1,
                 thread=(10, 11, f"db:{SECRET}"[:15]))
    stream.event("span_end", name=stream.string("query"), depth=1, duration=1,
                 thread=(10, 12, f"io {SECRET}"[:15]))
    stream.sample("main", thread=(30, 31, "job " + SECRET[:6]))
    stream.sample("main", thread=(30, 30, "job " + SECRET[:7]))
    stream.add(note={"text": f"/tmp/{CHILDS_SECRET}/jit.dump is not used; exec it again."})
    stream.add(loss={"cause": f"no room in {SECRET}", "count": 1})
    return stream


def assert_no_secret(text):
    assert SECRET[:6] not in text and CHILDS_SECRET[:5] not in text


@pytest.mark.parametrize("name", EXPORT_NAMES)
def test_arguments_are_left_out_wherever_they_stand(profd, tmp_path, name):
    stream_with_secrets().save(tmp_path)
    profd.run("export", "-o", name)
    text = decoded(tmp_path / name)
    assert_no_secret(text)
    if name != "x.folded":
        assert "/tmp/[argument]/jit.dump is not used; exec it again." in text and '"npm"' in text
        profd.run("export", "-o", name, "--include-args")
        text = decoded(tmp_path / name)
        assert f"app --password={SECRET}" in text and f"npm exec {CHILDS_SECRET}" in text


def test_a_comparison_leaves_them_out_of_its_page_alone(profd, tmp_path):
    paths = [stream_with_secrets().save(tmp_path, name) for name in ("before", "after")]
    result = json.loads(profd.run("diff", *paths, "--json", "-o", "x.html").stdout)
    assert_no_secret(decoded(tmp_path / "x.html"))
    assert SECRET in result["after"]["target"]
    profd.run("diff", *paths, "-o", "x.html", "--include-args")
    assert f"app --password={SECRET}" in decoded(tmp_path / "x.html")


@pytest.mark.parametrize("target, shown", [
    ("/bin/app -p x", "/bin/app"), ("pid -p 1234", "pid"), ("cgroup /a b", "cgroup"),
    ("all processes now", "all"), ("pid 20 (npm exec t0ken9)", "pid 20 (npm)"),
    *((same, same) for same in ["all processes", "cgroup /sys/fs/cgroup/a.slice",
                                "pids 1 (nginx), 2, 3 ((sd-pam)) and 4 more",
                                "the history of pid 7, a.service"])])
def test_only_a_command_loses_its_words(profd, tmp_path, target, shown):
    stream_with_secrets(target).save(tmp_path)
    assert json.loads(profd.run("export", "-f", "trace").stdout)["otherData"]["target"] == shown


@pytest.mark.parametrize("name, options", [*((name, ()) for name in EXPORT_NAMES[:4]),
                                           ("x.html", ("--last", 60))])
def test_a_recorded_command(profd, tmp_path, name, options):
    (tmp_path / "job.py").write_text(SCRIPT)
    command = "--", sys.executable, "job.py", SECRET, 0.1
    profd.run("record", "-o", name, *options, *command)
    assert_no_secret(text := decoded(tmp_path / name))
    assert '"job"' in text
    profd.run("record", "-o", name, *options, "--include-args", *command)
    assert SECRET in decoded(tmp_path / name)


def test_an_attached_process(profd, processes, tmp_path):
    target = processes.start_ready(sys.executable, "-c", SCRIPT, SECRET, 1000)
    attach = "attach", target.pid, "--mode=wall", "-d", 0.2, "-o", "x.html"
    profd.run(*attach)
    assert_no_secret(text := decoded(tmp_path / "x.html"))
    assert f"pid {target.pid} (job)" in text
    profd.run(*attach, "--include-args")
    assert SECRET in decoded(tmp_path / "x.html")


def stream_with_kernel_addresses():
    stream = MadeStream()
    for number, code in enumerate([
            kernel("vfs_read"), Code((), "[kernel]", kind="kernel"), Code((), ""),
            kernel(f"bpf_prog_{ADDRESS:x}"), kernel(f"{ADDRESS:#x}"),
            Code(("ext4_map",), "[ext4]", kind="kernel")]):
        stream.sample("main", code._replace(offset=ADDRESS + number))
    for packet in stream.message.packets:
        for mapping in packet.definitions.mappings:
            if mapping.path == "[ext4]":
                mapping.code_start, mapping.code_end = ADDRESS, ADDRESS + 4096
    stream.add(note={"text": f"no name at {ADDRESS:#x}"})
    stream.add(loss={"cause": f"a fault at {ADDRESS:x}", "count": 1})
    return stream


@pytest.mark.parametrize("options", [(), ("--include-args",)], ids=["plain", "with-args"])
def test_no_export_has_a_kernel_address(profd, tmp_path, options):
    path = stream_with_kernel_addresses().save(tmp_path)
    profd.run("diff", path, path, "-o", "diff.html", *options)
    for name in EXPORT_NAMES:
        profd.run("export", "-o", name, *options)
    for name in "diff.html", *EXPORT_NAMES:
        text = decoded(tmp_path / name)
        assert "vfs_read" in text and "ext4_map" in text and not kernel_addresses(text), name
    own = {name: own for name, (own, _) in
           pprof_top(tmp_path / "x.pb.gz", "-sample_index=samples").items()}
    assert own == {"main": 0, "vfs_read": 1, "[kernel]": 2, "[unknown]": 1,
                   "bpf_prog_[kernel]": 1, "ext4_map": 1}


@pytest.mark.collectors("bpf", "perf")
def test_real_kernel_frames_keep_only_their_names(sampler, processes, tmp_path):
    target = processes.start("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M")
    recording = sampler.attach(target.pid, registers=True)
    target.wait_for_cpu(0.1)
    frames = [frame for sample in recording.stop().samples
              for frame in sample.kernel_frames]
    assert kernel_addresses(str(frames[0].offset))
    for name in EXPORT_NAMES:
        sampler.run("export", recording.path, "-o", name, "--include-args")
        text = decoded(tmp_path / name)
        assert frames[0].function in text and not kernel_addresses(text), name


def test_the_services_exports(host_apart):
    """A scrape in wall mode is a recording of its own; the others come from the history."""
    service = Service(host_apart, listen=0, continuous="yes", frequency=499)
    target = host_apart.root.start_ready(sys.executable, "-c", SCRIPT, SECRET, 1000)
    token = (service.state / "token").read_text()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    path = host_apart.root.folder / "x.pb.gz"
    for mode in "cpu", "wall":
        address = (f"{service.status().http_address.rstrip('/')}/debug/pprof/profile?seconds=1"
                   f"&mode={mode}&pid={inner_pid(target)}")
        request = urllib.request.Request(address, headers={"Authorization": f"Bearer {token}"})
        with opener.open(request) as answer:
            path.write_bytes(answer.read())
        assert_no_secret(text := decoded(path))
        assert '"job"' in text and '"[kernel]"' in text and not kernel_addresses(text)
    host_apart.root.profd.run("query", "-o", path)
    assert_no_secret(decoded(path))
    host_apart.root.profd.run("query", "-o", path, "--include-args")
    assert f"job {SECRET[:6]}" in decoded(path)
