from dataclasses import replace

import pytest

from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.task import Spec
from benchtask.workloads.resolve import resolve_task
from tests.support.datasets import format_json_lines


@pytest.fixture
def resolve_dataset(tmp_path):
    """Return a function that resolves bytes, text, rows, or (for None) an existing path."""

    def resolve_content(
        content, name="data", api=None, tokenizer=None, model=None, instances=1, **dataset
    ):
        content = format_json_lines(content) if isinstance(content, list) else content
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        spec = {
            "target": {"url": "http://model", "api": api, "model": model},
            "parallelInstances": instances,
            "tokenizer": tokenizer and {"path": str(tokenizer)},
            "workload": {"dataset": {"source": {"path": name}} | dataset},
            "stages": [{"concurrency": 1}],
        }
        task = resolve_task(
            Spec.model_validate(spec), SourceFetcher(tmp_path, tmp_path / "downloads")
        )
        return replace(task.classes[0], plan=task.plan)

    return resolve_content
