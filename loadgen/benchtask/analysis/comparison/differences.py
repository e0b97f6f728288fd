"""The differences between the labels, stored specs and target properties of two runs."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from benchtask.planning.canonical_settings import remove_defaults
from benchtask.results.run_result import RunResult
from benchtask.results.status import TargetInfo
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.redaction import redact_labels, redact_spec
from benchtask.spec.target import SECRET_HEADER
from benchtask.spec.task import Spec
from benchtask.spec.workload import find_settings_class

type SettingPath = tuple[str | int, ...]
"""A target's settings start with "target" and its name, which is empty for a sole target."""

MAX_TEXT_LENGTH = 120
LABELS_KEY = "labels"
# These fields start a run, or say when a task runs, and where results are read and written.
_UNCOMPARED_FIELDS = ("baseline", "export", "rerun", "schedule")
# Every other extraBody field is assumed to change the server's work.
_IDENTIFYING_BODY_FIELDS = frozenset(
    {"user", "metadata", "seed", "request_id", "safety_identifier", "store", "key", "token"}
)


@dataclass(frozen=True, kw_only=True)
class Difference:
    path: SettingPath
    baseline: str | None
    """As JSON, with credentials hidden. None if the setting has its default or is unknown."""
    candidate: str | None
    changes_load: bool

    @property
    def is_slo(self) -> bool:
        match self.path:
            case ("slo", *_) | ("workload", "mix", _, "slo", *_):
                return True
        return False

    @property
    def is_label(self) -> bool:
        return self.path[0] == LABELS_KEY

    def applies_to(self, target: str) -> bool:
        return self.path[0] != "target" or self.path[1] == target

    @property
    def is_incidental(self) -> bool:
        return is_incidental_setting(self.path)

    def __str__(self) -> str:
        return "{}: {} -> {}".format(*self.format_parts())

    def format_parts(self) -> tuple[str, str, str]:
        """Return the setting's name, the baseline's value and the candidate's value."""
        measured_fields = {field.alias for field in TargetInfo.model_fields.values()}
        match self.path:
            case ("target", _, field_name, *_) if field_name in measured_fields:
                placeholder = "unknown"
            case _ if self.is_label:
                placeholder = "unset"
            case _:
                placeholder = "default"
        name, baseline, candidate = (
            sanitize_message(text or placeholder, MAX_TEXT_LENGTH)
            for text in (format_setting_path(self.path), self.baseline, self.candidate)
        )
        return name, baseline, candidate


def format_setting_path(path: SettingPath) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path if part != "")
    return "".join(parts).removeprefix(".")


def is_incidental_setting(path: SettingPath) -> bool:
    """Return whether the setting may differ between two runs of an unchanged deployment."""
    match path:
        case ("seed" | "repetitions",) | ("target", _, "name" | "url"):
            return True
        case ("target", _, "deployment", "uid" | "generation" | "revisions"):
            return True
    return False


def rank_setting(path: SettingPath) -> tuple[bool, bool, bool]:
    """Return a sort key: the user's labels, the models, other settings, then the tools' labels.

    Kubernetes requires a prefix, such as "helm.sh/", on a label that a tool adds.
    """
    is_label = path[0] == LABELS_KEY
    is_tool_label = is_label and "/" in str(path[-1])
    return is_tool_label, not is_label, path[-1] != "model"


def has_multiple_targets(results: Iterable[RunResult]) -> bool:
    """Return whether targets are paired by name, which is so if any result has several."""
    return any(len(result.status.targets) > 1 for result in results)


def find_differences(
    baseline: RunResult, candidate: RunResult, *, by_key: bool
) -> list[Difference]:
    """Return every difference, starting with those that change the load.

    `by_key` indicates that workload keys already distinguish the workloads.
    """
    baseline_settings, candidate_settings = collect_settings([baseline, candidate])
    history_tokens = max(map(_estimate_history_tokens, (baseline, candidate)))
    differences = [
        Difference(
            path=path,
            baseline=_format_setting(baseline_settings, path),
            candidate=_format_setting(candidate_settings, path),
            changes_load=_changes_load(
                path,
                [baseline_settings.get(path), candidate_settings.get(path)],
                by_key,
                history_tokens,
            ),
        )
        for path in baseline_settings | candidate_settings
        if baseline_settings.get(path) != candidate_settings.get(path)
    ]
    return sorted(
        differences,
        key=lambda difference: (not difference.changes_load, rank_setting(difference.path)),
    )


def _format_setting(settings: dict[SettingPath, Any], path: SettingPath) -> str | None:
    return json.dumps(settings[path], ensure_ascii=False) if path in settings else None


def _list_classes(stored_workload: Any) -> list[dict[str, Any]]:
    mix = stored_workload.get("mix") if isinstance(stored_workload, dict) else None
    return [entry for entry in mix if isinstance(entry, dict)] if isinstance(mix, list) else []


def _has_history(stored_workload: Any) -> bool:
    if not isinstance(stored_workload, dict):
        return False
    if any(_has_history(entry.get("workload")) for entry in _list_classes(stored_workload)):
        return True
    for workload_type, settings in stored_workload.items():
        settings_class = find_settings_class(workload_type)
        if settings_class and isinstance(settings, dict) and settings_class.has_history(settings):
            return True
    return False


def _estimate_history_tokens(result: RunResult) -> float:
    """Estimate the longest prompt of a workload that fits its history to the context limit."""
    if not _has_history(result.spec.get("workload")):
        return 0
    # A history grows evenly from empty, so it ends at about twice its mean.
    return 2 * max(
        (
            row.mean_input_tokens or 0
            for step_result in result.status.results
            for row in step_result.classes or [step_result]
        ),
        default=0,
    )


def _changes_load(
    path: SettingPath, values: list[Any], by_key: bool, history_tokens: float
) -> bool:
    match path:
        case ("target", _, "api" | "connectionPolicy"):
            return None not in values
        case ("target", _, "contextLimit"):
            return any(isinstance(limit, int) and limit < history_tokens for limit in values)
        case ("target", _, "stream" | "ignoreEos"):
            return True
        case ("target", _, "extraBody", str(field), *_):
            return field not in _IDENTIFYING_BODY_FIELDS and not re.search(SECRET_HEADER, field)
        case ("workload", "mix", _, "workload", *workload_path):
            return _changes_load(("workload", *workload_path), values, by_key, history_tokens)
        case ("workload", "mix", _, "api"):
            return True
        case ("workload", "mix", _, "extraBody", *body_path):
            return _changes_load(("target", "", "extraBody", *body_path), values, by_key, 0)
        case ("workload", str(workload_type), field_name, *_):
            settings_class = find_settings_class(workload_type)
            if settings_class is None:
                return False
            is_unmatched = settings_class.label_omits_settings and not by_key
            return is_unmatched or field_name in settings_class.load_fields
    return False


def get_labels(result: RunResult) -> dict[str, Any]:
    """Return the redacted labels. Stored metadata is not validated."""
    labels = result.metadata.get(LABELS_KEY)
    return redact_labels(labels) if isinstance(labels, dict) else {}


def collect_settings(results: Sequence[RunResult]) -> list[dict[SettingPath, Any]]:
    """Return the settings of each result. They include the specs only if every result has one."""
    by_target = has_multiple_targets(results)
    with_spec = all(result.spec for result in results)
    return [_collect_run_settings(result, by_target, with_spec) for result in results]


def _collect_run_settings(
    result: RunResult, by_target: bool, with_spec: bool
) -> dict[SettingPath, Any]:
    # A 0.1 file can contain credentials in clear text.
    spec = remove_defaults(redact_spec(result.spec), Spec) if with_spec else {}
    if classes := _list_classes(spec.get("workload")):  # Classes are paired by name.
        spec["workload"]["mix"] = {str(entry.get("name")): entry for entry in classes}
    for field_name in _UNCOMPARED_FIELDS:
        spec.pop(field_name, None)
    configured_targets = spec.pop("targets", None) or [spec.pop("target", {})]
    targets = dict(enumerate(configured_targets)) if isinstance(configured_targets, list) else {}
    settings: dict[SettingPath, Any] = {}
    for index, target in enumerate(result.status.targets):
        prefix = ("target", target.name if by_target else "")
        settings.update(_flatten_settings(targets.get(index, {}), prefix))
        # Measured values replace configured values, such as the API and the model.
        measured_target = target.replace(url=redact_spec(target.url, "url"), failure=None)
        settings.update(_flatten_settings(measured_target.to_dict(), prefix))
    settings.update(_flatten_settings(spec, ()))
    settings.update(_flatten_settings(get_labels(result), (LABELS_KEY,)))
    return settings


def _flatten_settings(value: Any, path: SettingPath) -> Iterator[tuple[SettingPath, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flatten_settings(item, (*path, name))
    elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from _flatten_settings(item, (*path, index))
    else:
        yield path, value
