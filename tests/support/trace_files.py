"""Writes and loads small traces."""

import json

from benchtask.spec.trace import Trace
from benchtask.workloads.trace.loader import load_trace


def make_row(timestamp, input_tokens, **columns):
    return {"timestamp": timestamp, "input_length": input_tokens, "output_length": 10, **columns}


def load_rows(directory, content, **settings):
    """`content` is a file's text, or a list of rows to write as JSON Lines."""
    path = directory / "trace"
    path.write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
    trace_settings = Trace.model_validate({"source": {"path": path.name}, **settings})
    return load_trace(path, trace_settings, directory)


def get_fields(trace, name):
    return [getattr(request, name) for session in trace for request in session.requests]
