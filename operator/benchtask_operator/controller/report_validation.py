"""Parses and validates instance reports. They are untrusted, since a pod handles external data."""

import base64
import re
import zlib
from collections.abc import Iterable
from typing import Any

from benchtask.coordinator.messages import TargetEndpoint, WorkerReport, WorkerState
from benchtask.errors import Reason, RunError
from benchtask.metrics.histogram import BUCKET_COUNT
from benchtask.planning.plan import Plan
from benchtask.spec.limits import MAX_CLASSES, MAX_SEARCHES, MAX_STEPS
from benchtask.spec.task import Spec
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import names
from benchtask_operator.protocol.control_state import REPORT_KEY
from benchtask_operator.protocol.names import RERUN_HINT

MAX_REPORT_LENGTH = 1000 * 1024
MAX_STRING_LENGTH = 8192
MAX_COLLECTION_SIZE = 1024
_BYTES_PER_BUCKET = 16
_MAX_HISTOGRAM_BYTES = _BYTES_PER_BUCKET * BUCKET_COUNT
_REASON_PATTERN = re.compile("[A-Za-z]{1,64}")


def build_report_error(detail: str) -> RunError:
    return RunError(
        Reason.BAD_REPORT,
        f"An instance report is invalid: {detail}. "
        "Check that the instances run the same image as the operator",
    )


def read_reports(
    task: KubernetesObject,
    spec: Spec,
    run: str,
    addresses: dict[str, TargetEndpoint],
    config_maps: Iterable[KubernetesObject],
) -> list[WorkerReport | None]:
    """Return the reports by instance index, with None for an instance that has not reported.

    Raises RunError if a report is invalid, or its ConfigMap is missing.
    """
    data_by_name = {
        config_map["metadata"]["name"]: config_map.get("data", {}) for config_map in config_maps
    }
    reports: list[WorkerReport | None] = []
    for index in range(spec.parallel_instances):
        name = names.get_report_name(task, run, index)
        if name not in data_by_name:
            raise RunError(Reason.STATE_LOST, f"ConfigMap {name} was deleted. {RERUN_HINT}")
        report_json = data_by_name[name].get(REPORT_KEY)
        try:
            reports.append(_parse_report(report_json, spec, addresses) if report_json else None)
        except ValueError, zlib.error:
            raise build_report_error(f"{name} is malformed, or exceeds a size limit") from None
    return reports


def _require_condition(condition: bool) -> None:
    if not condition:
        raise ValueError


def _parse_report(
    report_json: str, spec: Spec, addresses: dict[str, TargetEndpoint]
) -> WorkerReport:
    _require_condition(len(report_json) <= MAX_REPORT_LENGTH)
    report = WorkerReport.model_validate_json(report_json)
    if failure := report.failure:  # A valid list of a file's validation errors can be long.
        report = report.replace(
            failure=failure.replace(message=failure.message[:MAX_STRING_LENGTH])
        )
    _validate_sizes(report.model_dump(exclude_defaults=True))
    _require_condition(report.state != WorkerState.READY or report.plan is not None)
    _require_condition(report.state != WorkerState.DONE or report.metrics is not None)
    if report.plan is None:
        return report
    _validate_plan(report.plan, spec)
    return report.replace(plan=_restore_target_identities(report.plan, spec, addresses))


def _validate_sizes(value: Any, key: str = "") -> None:
    match value:
        case dict():
            _require_condition(len(value) <= MAX_COLLECTION_SIZE)
            for item_key, item in value.items():
                _require_condition(len(item_key) <= MAX_STRING_LENGTH)
                _validate_sizes(item, item_key)
        case list():
            _require_condition(len(value) <= MAX_COLLECTION_SIZE)
            for item in value:
                _validate_sizes(item)
        case str() if key == "buckets":
            # Decompression stops one byte past the limit, so oversized data fails the check too.
            compressed_bytes = base64.b64decode(value)
            buckets = zlib.decompressobj().decompress(compressed_bytes, _MAX_HISTOGRAM_BYTES + 1)
            _require_condition(len(buckets) % _BYTES_PER_BUCKET == 0)
        case str() if key == "reason":
            _require_condition(_REASON_PATTERN.fullmatch(value) is not None)
        case str():
            _require_condition(len(value) <= MAX_STRING_LENGTH)


def _validate_plan(plan: Plan, spec: Spec) -> None:
    """Check that `plan` matches `spec`, and has no more steps than a spec may have."""
    _require_condition(plan.instance_count == spec.parallel_instances)
    _require_condition(len(plan.targets) == max(len(spec.all_targets), 1))
    _require_condition(plan.repetitions == spec.repetitions)
    _require_condition(plan.class_count <= MAX_CLASSES)
    for class_plan in plan.classes or ():
        _require_condition(len(class_plan.plan.targets) == len(plan.targets))
        _require_condition(len(class_plan.plan.points) == len(plan.points))
    series_count = len(plan.targets) * len(plan.points)
    if plan.search:
        _require_condition(0 < series_count <= MAX_SEARCHES)
    else:
        _require_condition(0 < plan.step_count <= MAX_STEPS)


def _restore_target_identities(
    plan: Plan, spec: Spec, addresses: dict[str, TargetEndpoint]
) -> Plan:
    """Replace each target's name and deployment with the values that the operator resolved."""
    targets = list(plan.targets)
    for index, target in enumerate(spec.all_targets):
        deployment = (
            addresses[target.display_name].deployment if target.display_name in addresses else None
        )
        targets[index] = targets[index].replace(name=target.display_name, deployment=deployment)
    return plan.replace(targets=targets)
