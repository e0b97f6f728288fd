"""Formats dataset rows, and takes requests from a resolved dataset."""

import json
from dataclasses import replace

from benchtask.spec.target import ApiType
from benchtask.workloads.text_generator import TextGenerator
from tests.support.workloads import DEFAULT_CONTEXT


def format_json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def create_dataset_source(resolved_task, **context_fields):
    context = replace(DEFAULT_CONTEXT, api=ApiType.CHAT, **context_fields)
    return resolved_task.workload.create_source(TextGenerator.from_tokenizer(None), context)


def take_dataset_requests(resolved_task, request_count=None, **context_fields):
    """Return `request_count` requests, or by default one for each row."""
    source = create_dataset_source(resolved_task, **context_fields)
    return [source.next_request() for _ in range(request_count or resolved_task.plan.row_count)]
