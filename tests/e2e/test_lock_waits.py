"""Every way of waiting for a mutex is seen, with the time that the workload knows it took."""

from support.roots import assert_whole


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
