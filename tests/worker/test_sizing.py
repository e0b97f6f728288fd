import pytest

from benchtask.coordinator.messages import WorkerConfig
from benchtask.planning.plan import Plan, WorkloadPoint
from benchtask.spec.manifest import parse_spec
from benchtask.worker.sizing import choose_worker_count

LOCAL_BASE_DIRECTORY = "/tasks"
POD_BASE_DIRECTORY = None


def make_stages(**load):
    return {"stages": [{"concurrency": 1, "requests": 1}, {"durationSeconds": 10} | load]}


@pytest.mark.parametrize(
    ("fields", "base_directory", "available_cores", "expected_count"),
    [
        (make_stages(concurrency=750), LOCAL_BASE_DIRECTORY, 16, 1),
        (make_stages(concurrency=5000), LOCAL_BASE_DIRECTORY, 16, 7),
        (make_stages(concurrency=5000, requests=10), LOCAL_BASE_DIRECTORY, 16, 1),
        (make_stages(concurrency=5000), LOCAL_BASE_DIRECTORY, 2.5, 2),
        (make_stages(concurrency=5000), LOCAL_BASE_DIRECTORY, 0.1, 1),
        (make_stages(concurrency=5000) | {"parallelInstances": 4}, LOCAL_BASE_DIRECTORY, 8, 2),
        (make_stages(rate=2000), LOCAL_BASE_DIRECTORY, 16, 3),
        (
            {"search": {"concurrency": {"max": 3000}}, "parallelInstances": 2},
            LOCAL_BASE_DIRECTORY,
            16,
            2,
        ),
        ({"search": {"rate": {"max": 3000}}}, LOCAL_BASE_DIRECTORY, 16, 4),
        (make_stages(concurrency=5000) | {"parallelInstances": 4}, POD_BASE_DIRECTORY, 8, 4),
        (make_stages(concurrency=5000) | {"memory": "256Mi"}, POD_BASE_DIRECTORY, 16, 1),
        (make_stages(concurrency=5000) | {"memory": "4G"}, POD_BASE_DIRECTORY, 16, 7),
        (make_stages(concurrency=5000) | {"pod": {"cpuLimit": "2500m"}}, POD_BASE_DIRECTORY, 16, 2),
        (make_stages(concurrency=1) | {"workers": 5}, LOCAL_BASE_DIRECTORY, 1, 5),
    ],
)
def test_choose_worker_count(fields, base_directory, available_cores, expected_count):
    workload = {"fixedLength": [{"inputTokens": 8, "outputTokens": 100}]}
    spec = parse_spec({"target": {"url": "http://127.0.0.1:1"}, "workload": workload} | fields)
    config = WorkerConfig(
        run="run", instance_index=0, seed=1, spec=spec, base_directory=base_directory
    )
    plan = Plan(
        instance_count=spec.parallel_instances,
        points=[WorkloadPoint(label="point", output_tokens=100)],
        stages=spec.stages or [],
        search=spec.search,
    )
    assert choose_worker_count(config, plan, available_cores) == expected_count
