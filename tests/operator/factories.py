"""Factories for the tasks that operator tests use."""

from benchtask.spec.manifest import parse_spec

SPEC = {
    "target": {"url": "http://sim:8000"},
    "workload": {"fixedLength": [{"inputTokens": 8, "outputTokens": 4}]},
    "stages": [{"concurrency": 1, "requests": 1}],
}


def make_task(metadata=None, **spec_overrides):
    """Return a task as the API server stores it, and its parsed spec."""
    default_metadata = {"name": "task", "namespace": "team", "uid": "1234", "generation": 1}
    task = {"metadata": default_metadata | (metadata or {}), "spec": SPEC | spec_overrides}
    return task, parse_spec(task["spec"])
