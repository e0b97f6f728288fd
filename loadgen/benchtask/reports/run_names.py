"""Names the runs of a report by what differs between them."""

import json
from collections import defaultdict
from collections.abc import Sequence

from benchtask.analysis.comparison.differences import (
    LABELS_KEY,
    collect_settings,
    format_setting_path,
    is_incidental_setting,
    rank_setting,
)
from benchtask.results.run_result import RunResult
from benchtask.spec.credentials import sanitize_message

COMPARISON_SIDES = ("base", "new")
MAX_QUALIFIER_COUNT = 2
MAX_QUALIFIER_LENGTH = 80


def build_run_names(results: Sequence[RunResult], sources: Sequence[str] = ()) -> list[str]:
    """Return a unique name for each result: its task's name, qualified if another has it too.

    `sources` describes each result. It qualifies those that no recorded property distinguishes.
    """
    sources = sources or [f"file {number}" for number in range(1, len(results) + 1)]
    indexes_by_name = defaultdict(list)
    for index, result in enumerate(results):
        indexes_by_name[result.name].append(index)
    names = [result.name for result in results]
    for indexes in indexes_by_name.values():
        if len(indexes) == 1:
            continue
        group = [results[index] for index in indexes]
        fallbacks = [list(map(_format_start_time, group)), [sources[index] for index in indexes]]
        columns = _select_columns([], _list_settings(group))
        columns = _select_columns(columns[:MAX_QUALIFIER_COUNT], fallbacks)
        for index, qualifiers in zip(indexes, zip(*columns, strict=True), strict=True):
            names[index] += f" ({', '.join(qualifiers)})"
    return names


def _select_columns(selected: list[list[str]], candidates: list[list[str]]) -> list[list[str]]:
    """Extend `selected` by each candidate that distinguishes more runs.

    A column has one qualifier for each run.
    """
    for column in candidates:
        if _count_distinct_runs([*selected, column]) > _count_distinct_runs(selected):
            selected = [*selected, column]
    return selected


def _count_distinct_runs(columns: list[list[str]]) -> int:
    return len(set(zip(*columns, strict=True))) or 1


def _format_qualifier(name: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return sanitize_message(f"{name}={text}", MAX_QUALIFIER_LENGTH)


def _list_settings(results: Sequence[RunResult]) -> list[list[str]]:
    """Return a column for each label and setting, with the URL last."""
    all_settings = collect_settings(results)
    paths = [
        path
        for path in dict.fromkeys(path for settings in all_settings for path in settings)
        if not is_incidental_setting(path) or path[-1] == "url"
    ]
    columns = []
    for path in sorted(paths, key=lambda path: (path[-1] == "url", rank_setting(path))):
        name = format_setting_path(path)
        for prefix in (LABELS_KEY, "target", "deployment"):
            name = name.removeprefix(f"{prefix}.")
        values = (settings.get(path, "unset") for settings in all_settings)
        columns.append([_format_qualifier(name, value) for value in values])
    return columns


def _format_start_time(result: RunResult) -> str:
    return result.status.start_time or "not started"
