"""The promise that samples and counted losses add up to the kernel's count of CPU time."""

from support.processes import stolen_seconds
from support.stream import Profile, seconds


def told_seconds(profile: Profile) -> float:
    period = int(profile.header.settings.period)
    lost = profile.lost("samples") * period + profile.lost("cpu_nanoseconds")
    return seconds(profile.samples) + lost / 1e9


class CpuTotal:
    """Make one before the recording. Timers also count what a hypervisor takes meanwhile."""

    def __init__(self) -> None:
        self._stolen = stolen_seconds()

    def stolen(self) -> float:
        return stolen_seconds() - self._stolen

    def check(self, profile: Profile, used: float, tolerance: float = 0.1) -> None:
        self.check_seconds(told_seconds(profile), used, tolerance)

    def check_seconds(self, told: float, used: float, tolerance: float = 0.1) -> None:
        assert (1 - tolerance) * used <= told <= (1 + tolerance) * used + self.stolen(), (
            f"{told:.3f} s were sampled or counted as lost, of {used:.3f} s")
