"""Parses the columns of a trace that hold a prompt's text or a request's body."""

from benchtask.sources.containers.base import RowError, normalize_column
from benchtask.workloads.dataset.batch import parse_batch_request, parse_body_parameters
from benchtask.workloads.dataset.messages import validate_messages
from benchtask.workloads.dataset.parameters import MAX_TOKEN_FIELDS, validate_row_constraint
from benchtask.workloads.dataset.rows import build_type_error
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.rows import TraceRequest

LITERAL_COLUMNS = ("payload", "messages", "text_input", "prompt")
_LITERAL_KEYS = frozenset(map(normalize_column, (*LITERAL_COLUMNS, "extra")))


def apply_literal_columns(request: TraceRequest, cells: TraceCells) -> None:
    """Set the request's `prompt` and `extra_body`. A payload or messages never extend history."""
    if _LITERAL_KEYS.isdisjoint(cells.names):
        return
    line_number = cells.line_number
    body = {}
    if payload := cells.get_object("payload"):
        row = parse_batch_request(line_number, None, payload)
        if isinstance(row.prompt, list) and isinstance(row.prompt[0], int):
            raise RowError(line_number, "found token ids in payload, expected text or messages")
        request.prompt = row.prompt
        request.extends_history = False
        body = row.extra_body or {}
    elif messages := cells.get_list("messages"):
        request.prompt = validate_messages(line_number, "messages", messages)
        request.extends_history = False
        body = {"tools": cells.get_list("tools") or None}
    else:
        request.prompt = _get_text(cells, "text_input")
        # Logs often keep only an excerpt in `prompt`, so a recorded length takes precedence.
        if request.prompt is None and request.input_tokens is None:
            request.prompt = _get_text(cells, "prompt")
    body = parse_body_parameters(line_number, body | cells.get_object("extra"))
    if request.output_tokens is not None:
        body = {name: value for name, value in body.items() if name not in MAX_TOKEN_FIELDS}
    validate_row_constraint(line_number, body)
    request.extra_body = body or None


def _get_text(cells: TraceCells, column: str) -> str | None:
    text = cells.get_value(column)
    if not isinstance(text, str | None):
        raise build_type_error(cells.line_number, column, "text", text)
    return text
