"""Reads the CPU quotas and the throttling counters of this process's cgroups."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CGROUP_ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP_FILE = Path("/proc/self/cgroup")
_UNLIMITED_QUOTAS = ("max", "-1")
# Version 2 has the quota and the period in one file, and version 1 has a file for each.
_QUOTA_FILENAMES = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")


class CpuPeriods(NamedTuple):
    total_count: int = 0
    throttled_count: int = 0


def list_cpu_directories(
    membership_file: Path = MEMBERSHIP_FILE, root: Path = CGROUP_ROOT
) -> list[Path]:
    """Return the directory of this process's CPU cgroup, and then those of its ancestors."""
    directories: list[Path] = []
    for line in membership_file.read_text().splitlines() if membership_file.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):  # Version 2 names no controller.
            group_path = Path(group.lstrip("/"))
            directories += [root / controllers / path for path in (group_path, *group_path.parents)]
    return directories


def iter_cpu_quotas(directories: list[Path]) -> Iterator[float]:
    """Yield the quota, in cores, of each cgroup in `directories` that has one."""
    for directory in directories:
        paths = [directory / filename for filename in _QUOTA_FILENAMES]
        match " ".join(path.read_text() for path in paths if path.exists()).split():
            case [quota, period] if quota not in _UNLIMITED_QUOTAS:
                yield int(quota) / int(period)


def read_cpu_periods(directories: list[Path]) -> CpuPeriods:
    """Return the scheduler periods of the first cgroup that has any, or zeros without a quota."""
    for directory in directories:
        if (stat_file := directory / "cpu.stat").exists():
            counts = dict(entry.split() for entry in stat_file.read_text().splitlines())
            if total_count := int(counts.get("nr_periods", 0)):
                return CpuPeriods(total_count, int(counts["nr_throttled"]))
    return CpuPeriods()
