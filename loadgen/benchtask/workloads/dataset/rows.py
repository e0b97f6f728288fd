"""The raw cells of a dataset row, and the parsed row that is stored."""

import math
from typing import Any

import msgspec

from benchtask.sources.containers.base import RowError, normalize_column
from benchtask.spec.target import ApiType

_TYPE_NAMES = {
    str: "text",
    list: "a list",
    dict: "an object",
    bool: "true or false",
    int: "a number",
    float: "a number",
}


class DatasetRow(msgspec.Struct, array_like=True):
    """A validated dataset row."""

    line_number: int
    prompt: str | list[Any]
    """Text, chat messages or token ids. For a session, the messages of all turns."""
    api: ApiType | None = None
    """The only API that accepts the row."""
    extra_body: dict[str, Any] | None = None
    id: str | None = None
    output_tokens: int | None = None
    system: str | None = None
    model: str | None = None
    turn_count: int = 1
    """The number of requests that the row makes. Above 1, the row is a session."""
    columns: dict[str, Any] | None = None
    """The values of `dataset.recordColumns`."""
    file_index: int = 0
    first_request_index: int = 0
    """The sum of `turn_count` over the preceding rows."""
    has_request_columns: bool = False
    """Whether a column supplies the system message or a body parameter."""
    expected_texts: list[str] | None = None
    """The value of `dataset.expectedColumn`."""

    def build_prompt(self) -> str | list[Any]:
        """Return `prompt`, preceded by the `system` message if there is one."""
        if self.system is None:
            return self.prompt
        system = {"role": "system", "content": self.system}
        if isinstance(self.prompt, str):
            return [system, {"role": "user", "content": self.prompt}]
        return [system, *self.prompt]


class RowCells:
    """A row's values by normalized column name, with a record of which were consumed."""

    __slots__ = ("line_number", "names", "unused_values", "values")

    def __init__(self, line_number: int, row: dict[str, Any]) -> None:
        self.line_number = line_number
        self.names: dict[str, str] = {}
        """The file's spelling of every column, including blank ones."""
        self.values: dict[str, Any] = {}
        """The cells that are not blank."""
        for name, value in row.items():
            key = normalize_column(name)
            self.names[key] = name
            # A line break is a common stop sequence.
            is_line_break_stop = key == "stop" and isinstance(value, str) and "\n" in value
            if name and (is_line_break_stop or not is_blank(value)):
                if key in self.values:
                    raise RowError(
                        line_number, "found two columns with equivalent names. Rename or remove one"
                    )
                self.values[key] = value
        self.unused_values = self.values.copy()

    def take_value(self, name: str) -> Any:
        """Mark the column as used and return its value, or None if it is blank or absent."""
        key = normalize_column(name)
        self.unused_values.pop(key, None)
        return self.values.get(key)


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and math.isnan(value))


def describe_type(value: object) -> str:
    if is_blank(value) or value == []:
        return "nothing"
    return _TYPE_NAMES.get(type(value), f"a value of type {type(value).__name__}")


def build_type_error(line_number: int, column: str, expected: str, value: object) -> RowError:
    return RowError(line_number, f"expected {expected} in {column}, found {describe_type(value)}")
