import pytest

from benchtask.collectors.cgroups import iter_cpu_quotas, list_cpu_directories, read_cpu_periods


def create_cgroups(root, memberships, files):
    for name, content in (files | {"memberships": memberships}).items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content + "\n")
    return list_cpu_directories(root / "memberships", root)


@pytest.mark.parametrize(
    ("memberships", "files", "expected_quotas"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, [2.5]),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, [0.5]),
        (
            "2:memory:/pod\n1:cpu,cpuacct:/pod",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            [3],
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_cpu_quotas_of_both_cgroup_versions(tmp_path, memberships, files, expected_quotas):
    assert list(iter_cpu_quotas(create_cgroups(tmp_path, memberships, files))) == expected_quotas


def test_periods_come_from_the_nearest_cgroup_with_a_quota(tmp_path):
    files = {
        "a/b/cpu.stat": "usage_usec 5\nnr_periods 0\nnr_throttled 0",
        "a/cpu.stat": "nr_periods 40\nnr_throttled 10",
        "cpu.stat": "nr_periods 90\nnr_throttled 1",
    }
    assert read_cpu_periods(create_cgroups(tmp_path, "0::/a/b", files)) == (40, 10)


def test_a_system_without_cgroups_has_no_periods(tmp_path):
    assert read_cpu_periods(list_cpu_directories(tmp_path / "missing", tmp_path)) == (0, 0)
