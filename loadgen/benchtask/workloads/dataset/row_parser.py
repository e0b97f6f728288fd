"""Finds the prompt in a row: text, several text columns, a conversation or a batch request."""

import re
from collections.abc import Collection
from typing import Any

from benchtask.sources.containers.base import (
    RowError,
    format_names,
    is_identifier,
    normalize_column,
)
from benchtask.spec.target import ApiType
from benchtask.spec.workload import Dataset
from benchtask.workloads.dataset.batch import parse_batch_request
from benchtask.workloads.dataset.literals import parse_nested_value
from benchtask.workloads.dataset.messages import (
    convert_share_gpt,
    convert_user_turns,
    format_value,
    is_share_gpt,
    validate_messages,
)
from benchtask.workloads.dataset.parameters import apply_documents, apply_request_columns
from benchtask.workloads.dataset.rows import DatasetRow, RowCells, build_type_error
from benchtask.workloads.dataset.template import Template
from benchtask.workloads.request_source import Message

# A row's prompt comes from the first group that it has a column of.
_PRIMARY_COLUMNS = ("prompt", "messages", "conversations", "body")
_CONVERSATION_COLUMNS = ("turns", "conversation")
_QUESTION_COLUMNS = ("instruction", "question", "input")
# This order is correct for Alpaca, Dolly, SQuAD and LongBench.
_PROMPT_PARTS = ("instruction", "context", "question", "input")
_STRUCTURED_COLUMNS = ("messages", "conversations", "body", *_CONVERSATION_COLUMNS)
_SERIALIZED_MESSAGES_PATTERN = re.compile(r"""\s*\[\s*\{\s*['"](role|content|from|value)['"]\s*:""")
_RESPONSE_ROLES = ("assistant", "tool", "function")


class RowParser:
    def __init__(self, settings: Dataset) -> None:
        self._settings = settings
        self.template = Template(settings.template) if settings.template else None
        self.prompt_columns: tuple[str, ...]
        if self.template:
            self.prompt_columns = self.template.columns
        elif settings.column:
            self.prompt_columns = (settings.column,)
        else:
            self.prompt_columns = (*_PRIMARY_COLUMNS, *_CONVERSATION_COLUMNS, *_QUESTION_COLUMNS)

    def parse_row(self, cells: RowCells) -> DatasetRow | None:
        """Return None for a ShareGPT conversation with no user turn, as public files have many."""
        if row := self._parse_prompt(cells):
            apply_request_columns(row, cells)
            if self._settings.documents_column:
                apply_documents(row, cells, self._settings.documents_column)
        return row

    def is_message(self, item: object) -> bool:
        """Return whether `item`, the first of a JSON array, is a chat message and not a row."""
        if not isinstance(item, dict):
            return False
        keys = set(map(normalize_column, item))
        has_message_keys = keys >= {"role", "content"} or keys >= {"from", "value"}
        return has_message_keys and keys.isdisjoint(map(normalize_column, self.prompt_columns))

    def build_missing_column_error(
        self, line_number: int, column_names: Collection[str]
    ) -> RowError:
        # The first line of a table with no header is a prompt, which must not be quoted.
        if column_names and all(map(is_identifier, column_names)):
            actual = format_names(column_names)
        else:
            actual = f"{len(column_names)} of other names"
        return RowError(
            line_number,
            f"expected one of the columns {format_names(self.prompt_columns)}, found {actual}. "
            "If one column holds the entire prompt, name it in dataset.column. If the prompt has "
            'several parts, list all in dataset.template, such as "{document}\\n\\n{query}". '
            "A table needs a header row",
        )

    def _parse_prompt(self, cells: RowCells) -> DatasetRow | None:
        if self.template:
            if cells.names.keys().isdisjoint(map(normalize_column, self.prompt_columns)):
                raise self.build_missing_column_error(cells.line_number, cells.names.values())
            return DatasetRow(cells.line_number, self.template.render_prompt(cells))
        if self._settings.column:
            column = _find_column(cells, self.prompt_columns)
        else:
            column = _find_column(cells, _PRIMARY_COLUMNS) or _find_conversation_column(cells)
            if not column and not cells.names.keys().isdisjoint(_QUESTION_COLUMNS):
                return self._join_parts(cells)
        if not column:
            raise self.build_missing_column_error(cells.line_number, cells.names.values())
        return self._parse_column(cells, column)

    def _join_parts(self, cells: RowCells) -> DatasetRow | None:
        question_column = next(name for name in _QUESTION_COLUMNS if name in cells.names)
        if question_column not in cells.values:
            raise build_type_error(cells.line_number, question_column, "a prompt", None)
        parts = {name: cells.take_value(name) for name in _PROMPT_PARTS if name in cells.values}
        if len(parts) == 1:
            return self._parse_column(cells, question_column)
        for name, value in parts.items():
            if not isinstance(value, str | int | float):
                error = build_type_error(cells.line_number, name, "text", value)
                raise RowError(
                    cells.line_number, f"{error}. dataset.template can insert it as JSON"
                )
        return DatasetRow(cells.line_number, "\n\n".join(map(format_value, parts.values())))

    def _parse_column(self, cells: RowCells, column: str) -> DatasetRow | None:
        line_number, key, value = (
            cells.line_number,
            normalize_column(column),
            cells.take_value(column),
        )
        if isinstance(value, str):
            has_messages = _SERIALIZED_MESSAGES_PATTERN.match(value)
            if key in _STRUCTURED_COLUMNS or has_messages:
                value = parse_nested_value(value)
            if isinstance(value, str):
                if key in _STRUCTURED_COLUMNS and (has_messages or not self._settings.column):
                    raise _build_unparsed_error(line_number, column, value)
                return DatasetRow(line_number, value)
        if isinstance(value, dict) and key == "body":
            return parse_batch_request(line_number, cells.take_value("url"), value)
        if not isinstance(value, list):
            raise build_type_error(line_number, column, "text or a list of messages", value)
        if is_share_gpt(value):
            messages = convert_share_gpt(line_number, value)
        elif key == "turns" and value and isinstance(value[0], str):
            messages = convert_user_turns(line_number, column, value)
        else:
            messages = validate_messages(line_number, column, value)
        if any(message["role"] == "user" and message["content"] for message in messages):
            return self._build_chat_row(line_number, messages)
        if is_share_gpt(value) or key == "conversations":
            return None
        raise RowError(line_number, f"expected a user message in {column}, found none")

    def _build_chat_row(self, line_number: int, messages: list[Message]) -> DatasetRow:
        inputs = [message for message in messages if message["role"] not in _RESPONSE_ROLES]
        turn_count = 1
        if self._settings.sessions or len(inputs) == len(messages):
            messages = inputs
            turn_count = sum(message["role"] == "user" for message in messages)
        while messages[-1]["role"] == "assistant":
            messages.pop()
        match messages:
            # One plain user message is an ordinary prompt, which both APIs accept.
            case [{"role": "user", "content": str(text), **other_fields}] if not other_fields:
                return DatasetRow(line_number, text)
        return DatasetRow(line_number, messages, api=ApiType.CHAT, turn_count=turn_count)


def _find_column(cells: RowCells, names: tuple[str, ...]) -> str | None:
    """Return the one column of `names` that has a value, or None if the row has none of them."""
    present_names = [name for name in names if normalize_column(name) in cells.names]
    non_blank_names = [name for name in present_names if normalize_column(name) in cells.values]
    if len(non_blank_names) > 1:
        raise RowError(
            cells.line_number,
            f"found both {' and '.join(non_blank_names)}. "
            "Name the one that holds the entire prompt in dataset.column",
        )
    if present_names and not non_blank_names:
        raise build_type_error(cells.line_number, present_names[0], "a prompt", None)
    return next(iter(non_blank_names), None)


def _find_conversation_column(cells: RowCells) -> str | None:
    """In a row with a question, these columns often hold a count or an id, so require a list."""
    has_question = not cells.names.keys().isdisjoint(_QUESTION_COLUMNS)
    has_list = any(
        isinstance(parse_nested_value(cells.values.get(name)), list)
        for name in _CONVERSATION_COLUMNS
    )
    return None if has_question and not has_list else _find_column(cells, _CONVERSATION_COLUMNS)


def _build_unparsed_error(line_number: int, column: str, text: str) -> RowError:
    if text.lstrip().startswith(("[", "{")):
        return RowError(
            line_number, f"expected JSON in {column}, found a truncated or malformed value"
        )
    return RowError(
        line_number,
        f"expected JSON in {column}, found other text. "
        f"If that text is the entire prompt, set dataset.column to {column}",
    )


def convert_to_columns(line_number: int, row: Any) -> dict[str, Any]:
    """Convert a row that is a string or a message array to an object with one column."""
    match row:
        case dict():
            return row
        case str():
            return {"prompt": row}
        case list():
            return {"messages": row}
    expected = 'an object such as {"prompt": "..."}, text or a list of messages'
    raise build_type_error(line_number, "each row", expected, row)
