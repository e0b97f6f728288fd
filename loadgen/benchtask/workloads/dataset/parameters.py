"""Parses the non-prompt columns: request parameters, output length, model and id."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from benchtask.checks.constraints import SchemaError, validate_constraint
from benchtask.sources.containers.base import RowError, normalize_column
from benchtask.spec.limits import MAX_TOKENS
from benchtask.spec.target import ApiType
from benchtask.workloads.dataset.literals import parse_nested_value
from benchtask.workloads.dataset.messages import format_value
from benchtask.workloads.dataset.rows import (
    DatasetRow,
    RowCells,
    build_type_error,
    describe_type,
    is_blank,
)

MAX_TOKEN_FIELDS = ("max_tokens", "max_completion_tokens")
SYSTEM_COLUMNS = ("system", "system_prompt")
_ID_COLUMNS = ("custom_id", "id", "question_id")
_LENGTH_COLUMNS = ("output_tokens", "output_len", "output_length", "output_tokens_count")
# Spreadsheets write 8 as 8.0 or 8,00, and 1024 as 1,024 or 1 024. In 1.024, the point is ambiguous.
_INTEGER_PATTERN = re.compile(
    r"(?P<digits>-?(?:[0-9]{1,19}|[1-9][0-9]{0,2}(?:[,'\u2019\s][0-9]{3}){1,5}))(?:[.,]00?)?"
)
_SEPARATOR_PATTERN = re.compile(r"[^-0-9]")
_SHORT_NUMBER_PATTERN = re.compile(r"[-+0-9eE.,' ]{1,12}")
_POINT_GROUPED_PATTERN = re.compile(r"[1-9][0-9]{0,2}(\.[0-9]{3})+")


def _convert_to_integer(value: object) -> int | None:
    match = _INTEGER_PATTERN.fullmatch(str(value).strip())
    return int(_SEPARATOR_PATTERN.sub("", match["digits"])) if match else None


def parse_token_count(line_number: int, column: str, value: object, minimum: int = 1) -> int:
    count = _convert_to_integer(value)
    if count is not None and minimum <= count <= MAX_TOKENS:
        return count
    text = str(value).strip()
    actual = text if _SHORT_NUMBER_PATTERN.fullmatch(text) else describe_type(value)
    if _POINT_GROUPED_PATTERN.fullmatch(text):
        actual += ", whose point may separate thousands or decimals. Remove thousands separators"
    raise RowError(
        line_number,
        f"expected an integer from {minimum} to {MAX_TOKENS} in {column}, found {actual}",
    )


def _parse_number(line_number: int, column: str, value: object) -> float:
    try:
        number = float(str(value).replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise build_type_error(line_number, column, "a finite number", value)
    return int(number) if number.is_integer() else number


def _parse_seed(_line_number: int, _column: str, value: object) -> int | None:
    """Return None for anything but an integer: synthetic datasets keep source text in `seed`."""
    return _convert_to_integer(value)


def _parse_boolean(line_number: int, column: str, value: object) -> bool:
    text = str(value).strip().lower()
    if text not in ("true", "false"):
        raise build_type_error(line_number, column, "true or false", value)
    return text == "true"


def _parse_text(line_number: int, column: str, value: object) -> str:
    if not isinstance(value, str):
        raise build_type_error(line_number, column, "text", value)
    return value.strip()


def _parse_object(line_number: int, column: str, value: object) -> dict[str, Any]:
    if not isinstance(parsed_value := parse_nested_value(value), dict):
        raise build_type_error(line_number, column, "a JSON object", value)
    return parsed_value


def _parse_tool_choice(line_number: int, column: str, value: object) -> str | dict[str, Any]:
    if isinstance(parsed_value := parse_nested_value(value), dict):
        return parsed_value
    return _parse_text(line_number, column, value)


def _parse_stop(line_number: int, column: str, value: object) -> str | list[str] | None:
    parsed_value = parse_nested_value(value)
    if isinstance(parsed_value, list) and all(isinstance(item, str) for item in parsed_value):
        return parsed_value or None
    if not isinstance(value, str):
        raise build_type_error(line_number, column, "text or a list of texts", value)
    return value


def _parse_tools(line_number: int, column: str, value: object) -> list[dict[str, Any]] | None:
    tools = parse_nested_value(value)
    if not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
        raise build_type_error(line_number, column, "a JSON list of tool definitions", value)
    # ShareGPT files list the functions without OpenAI's wrapper.
    definitions = [
        tool if "type" in tool else {"type": "function", "function": tool} for tool in tools
    ]
    return definitions or None


_PARSERS: dict[str, Callable[[int, str, object], Any]] = {
    **dict.fromkeys((*MAX_TOKEN_FIELDS, "max_new_tokens"), parse_token_count),
    "min_tokens": partial(parse_token_count, minimum=0),
    "top_k": partial(parse_token_count, minimum=-1),  # Both -1 and 0 disable it.
    **dict.fromkeys(("temperature", "top_p", "min_p"), _parse_number),
    **dict.fromkeys(("frequency_penalty", "presence_penalty", "repetition_penalty"), _parse_number),
    **dict.fromkeys(("response_format", "logit_bias", "chat_template_kwargs"), _parse_object),
    "structured_outputs": _parse_object,
    **dict.fromkeys(("parallel_tool_calls", "ignore_eos"), _parse_boolean),
    "reasoning_effort": _parse_text,
    "seed": _parse_seed,
    "stop": _parse_stop,
    "tool_choice": _parse_tool_choice,
    "tools": _parse_tools,
}
_PARAMETER_ALIASES = {"max_new_tokens": "max_tokens"}
_REQUEST_KEYS = frozenset(
    map(normalize_column, (*_PARSERS, *SYSTEM_COLUMNS, *_LENGTH_COLUMNS, "model"))
)


def apply_request_columns(row: DatasetRow, cells: RowCells) -> None:
    """Set the fields of `row` from the columns that the prompt did not use."""
    row.id = _take_id(cells)
    if _REQUEST_KEYS.isdisjoint(cells.unused_values):
        return
    row.output_tokens = _take_output_tokens(cells)
    _apply_parameters(row, cells)
    _apply_system_message(row, cells)
    if row.model is None and "model" in cells.unused_values:
        row.model = _parse_text(cells.line_number, "model", cells.take_value("model"))


def _take_id(cells: RowCells) -> str | None:
    for name in _ID_COLUMNS:
        if (value := cells.take_value(name)) is not None:
            if isinstance(value, list | dict):
                raise build_type_error(cells.line_number, "the id", "text or a number", value)
            cells.take_value("id")
            return format_value(value).strip()
    return None


def _list_unused_columns(cells: RowCells, names: Iterable[str]) -> list[str]:
    return [name for name in names if normalize_column(name) in cells.unused_values]


def _take_output_tokens(cells: RowCells) -> int | None:
    names = _list_unused_columns(cells, _LENGTH_COLUMNS)
    lengths = {parse_token_count(cells.line_number, name, cells.take_value(name)) for name in names}
    if len(lengths) > 1:
        raise RowError(
            cells.line_number, f"found different lengths in {' and '.join(names)}. Keep one"
        )
    return next(iter(lengths), None)


def _apply_parameters(row: DatasetRow, cells: RowCells) -> None:
    extra_body = row.extra_body or {}
    for column in _list_unused_columns(cells, _PARSERS):
        value = _PARSERS[column](cells.line_number, column, cells.values[normalize_column(column)])
        if value is None:
            continue
        parameter = _PARAMETER_ALIASES.get(column, column)
        if extra_body.setdefault(parameter, value) != value:
            raise RowError(
                cells.line_number, f"found two different values for {parameter}. Keep one"
            )
        cells.take_value(column)
        row.has_request_columns = True
    if "tools" in extra_body:
        row.api = row.api or ApiType.CHAT
    row.extra_body = extra_body or None


def _apply_system_message(row: DatasetRow, cells: RowCells) -> None:
    """Set the system message. A column that conflicts stays unused, so that it is reported."""
    if row.api == ApiType.COMPLETIONS:
        return
    for column in _list_unused_columns(cells, SYSTEM_COLUMNS):
        text = cells.values[normalize_column(column)]
        if not isinstance(text, str):
            raise build_type_error(cells.line_number, column, "text", text)
        prompt = row.build_prompt()
        if isinstance(prompt, str) or prompt[0]["role"] != "system":
            row.system, row.api = text, ApiType.CHAT
            row.has_request_columns = True
        elif prompt[0]["content"] != text:
            continue
        cells.take_value(column)


def apply_documents(row: DatasetRow, cells: RowCells, column: str) -> None:
    """Make `row` a rerank request for the documents in `column`."""
    value = cells.take_value(column)
    documents = parse_nested_value(value)
    is_list = isinstance(documents, list) and documents
    if not (is_list and all(isinstance(document, str) for document in documents)):
        raise build_type_error(cells.line_number, column, "a list of texts", value)
    row.api = row.api or ApiType.RERANK
    row.extra_body = (row.extra_body or {}) | {"documents": documents}


def validate_row_constraint(line_number: int, body: dict[str, Any]) -> bool:
    """Return whether `body` constrains the output. Raise RowError for an invalid schema."""
    try:
        return validate_constraint(body)
    except SchemaError as error:
        raise RowError(line_number, str(error)) from None


def take_expected_texts(cells: RowCells, column: str) -> list[str] | None:
    """Return the alternatives in `column`, or None if the cell is blank."""
    value = cells.take_value(column)
    values = parse_nested_value(value)
    if not isinstance(values, list):
        values = [value]
    if any(isinstance(item, list | dict) for item in values):
        raise build_type_error(cells.line_number, column, "text, a number or a flat list", value)
    return [format_value(item) for item in values if not is_blank(item)] or None


def apply_default_length(row: DatasetRow, default_output_tokens: int | None) -> None:
    """A row's forced length overrides its `max_tokens`, which overrides `dataset.outputTokens`."""
    extra_body = row.extra_body or {}
    if row.output_tokens:
        extra_body = {
            name: value for name, value in extra_body.items() if name not in MAX_TOKEN_FIELDS
        }
        row.extra_body = extra_body or None
    elif extra_body.keys().isdisjoint(MAX_TOKEN_FIELDS):
        row.output_tokens = default_output_tokens
