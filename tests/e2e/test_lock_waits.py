"""Every way of waiting for a mutex is seen, with the time that the workload knows it took."""

from support.roots import assert_whole
from support.stock import PYTHON


def test_c11_locks_and_the_mutex_after_a_condition(profd, workload):
    recording = profd.launch(workload("contended.cc"), mode="none", events="locks", lossless=True)
    profile = recording.finish()
    sites = {site["function"]: site for site in profd.report(profile.path)["locks"]["sites"]}

    scenes = [line.split() for line in recording.process.stdout.splitlines()]
    assert len(scenes) == 13
    for name, least, most in scenes:
        assert int(least) * 0.999 <= sites[name]["total"] <= int(most) * 1.001, name
    assert (sites["posix_wait"]["count"], sites["crowd"]["count"]) == (1, 70)
    assert not {"only_sleeps", "is_cancelled"} & set(sites)
    assert not profile.notes
    assert_whole(profile.named("lock_contention"), at_least=1)


def test_a_condition_that_processes_share_has_a_note(profd):
    script = """from ctypes import *
libc, attributes = CDLL(None), c_int()
condition, mutex, long_ago = (create_string_buffer(64) for _ in range(3))
libc.pthread_condattr_setpshared(byref(attributes), 1)
libc.pthread_cond_init(condition, byref(attributes))
libc.pthread_mutex_lock(mutex)
libc.pthread_cond_clockwait(condition, mutex, 0, long_ago)"""
    [note] = profd.record(PYTHON, "-Sc", script, mode="none", events="locks").notes
    assert "shared between processes" in note
