"""Replaces a task's targets for the --url and --simulate options."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from benchtask.errors import InvalidInputError, Reason, RunError
from benchtask.spec.manifest import parse_spec
from benchtask.spec.target import Target
from benchtask.spec.task import Spec
from benchtask.spec.yaml_loader import Document

_ADDRESS_KEYS = ("url", "service", "inferenceService", "llmInferenceService", "serviceAccountToken")
_SIMULATOR_TARGET_KEYS = ("name", "api", "stream", "ignoreEos", "extraBody")


def override_target_url(spec: Spec, url: str) -> Spec:
    """Return `spec` with its only target addressed by `url`, such as that of a port-forward."""
    targets = spec.all_targets
    if len(targets) > 1:
        raise InvalidInputError(f"--url requires a task with one target, but it has {len(targets)}")
    Document("--url", {"url": url}).validate(Target)
    fields: dict[str, Any] = {}
    if targets:
        fields = {
            key: value for key, value in targets[0].to_dict().items() if key not in _ADDRESS_KEYS
        }
        if targets[0].url is None:
            fields["name"] = targets[0].display_name
    return _replace_targets(spec, [fields | {"url": url}])


def use_simulator_targets(spec: Spec, simulator_url: str) -> Spec:
    """Return `spec` with each target replaced by the simulator, without models or credentials."""
    original_targets = [target.to_dict() for target in spec.all_targets] or [{}]
    simulator_targets = []
    for original_target in original_targets:
        retained_fields = {
            key: original_target[key] for key in _SIMULATOR_TARGET_KEYS if key in original_target
        }
        simulator_targets.append(
            {"name": "simulator", **retained_fields, "url": simulator_url, "model": "simulated"}
        )
    if mix := spec.workload.mix:
        classes = [entry.replace(model=None, api_key=None, headers=None) for entry in mix]
        spec = spec.replace(workload=spec.workload.replace(mix=classes))
    return _replace_targets(spec, simulator_targets)


def _replace_targets(spec: Spec, targets: list[dict[str, Any]]) -> Spec:
    overrides = {"targets": targets} if spec.targets else {"target": targets[0]}
    return parse_spec(spec.to_dict() | overrides)


@contextlib.contextmanager
def start_simulator() -> Iterator[str]:
    """Start a simulator process and yield its URL.

    The simulator exits when its standard input closes, so it never outlives this process.
    """
    command = [sys.executable, "-P", "-m", "benchtask.simulator"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        assert process.stdout is not None
        url = process.stdout.readline().decode().strip()
        if not url:
            raise RunError(Reason.CANNOT_LISTEN, "The simulator exited before it reported its URL")
        yield url
