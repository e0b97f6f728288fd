"""Streams the rows of JSON Lines, of a JSON array, or of an array under one wrapping key."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, TextIO

from benchtask.sources.containers.base import (
    NumberedRows,
    ReadOptions,
    RowError,
    check_row_size,
    format_names,
)

READ_CHARACTERS = 1 << 18
_SEPARATORS = re.compile(r"[\s,\ufeff]*")  # Concatenated files leave a BOM between rows.


def read_json_rows(
    open_file: Callable[[], AbstractContextManager[TextIO]], options: ReadOptions
) -> NumberedRows:
    with open_file() as text:
        wrapping_key = _find_wrapping_key(_JsonStream(text), options)
    with open_file() as text:
        stream = _JsonStream(text)
        if wrapping_key is None:
            yield from _read_top_level_rows(stream, options)
            return
        for key in stream.read_keys():
            if key == wrapping_key:
                yield from stream.read_items()
            else:
                stream.read_value()


class _JsonStream:
    """An incremental parser whose buffer holds about one row."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = ""
        self._offset = 0
        self._decode = json.JSONDecoder().raw_decode
        self.line_number = 1

    def peek_character(self) -> str:
        """Skip separators and return the next character, or "" at the end of the file."""
        while True:
            separators = _SEPARATORS.match(self._buffer, self._offset)
            assert separators
            self._advance_to(separators.end())
            if self._offset < len(self._buffer) or not self._fill_buffer():
                return self._buffer[self._offset : self._offset + 1]

    def read_value(self) -> Any:
        while True:
            try:
                value, end = self._decode(self._buffer, self._offset)
            except json.JSONDecodeError as error:
                self._fill_buffer_or_raise(error)
            except RecursionError, ValueError:
                raise RowError(
                    self.line_number, "found JSON too deep or a number too long"
                ) from None
            else:
                check_row_size(self.line_number, end - self._offset)
                self._advance_to(end)
                return value

    def read_items(self) -> NumberedRows:
        """Yield the items of the array that starts at the current offset."""
        self._expect_character("[")
        while self._has_member(closing_character="]"):
            yield self.line_number, self.read_value()

    def read_keys(self) -> Iterator[str]:
        """Yield the keys of the object at the current offset. The caller reads each value."""
        self._expect_character("{")
        while self._has_member(closing_character="}"):
            key = self.read_value()
            self._expect_character(":")
            self.peek_character()
            yield str(key)

    def _expect_character(self, character: str) -> None:
        if self.peek_character() != character:
            raise RowError(self.line_number, f"found malformed JSON, expected `{character}`")
        self._offset += 1

    def _has_member(self, closing_character: str) -> bool:
        if not (character := self.peek_character()):
            raise RowError(
                self.line_number,
                f"found the end, expected `{closing_character}`. The file is truncated",
            )
        if character == closing_character:
            self._offset += 1
        return character != closing_character

    def _fill_buffer(self) -> bool:
        chunk = self._text.read(max(READ_CHARACTERS, len(self._buffer) - self._offset))
        self._buffer = self._buffer[self._offset :] + chunk
        self._offset = 0
        return bool(chunk)

    def _advance_to(self, end: int) -> None:
        self.line_number += self._buffer.count("\n", self._offset, end)
        self._offset = end

    def _fill_buffer_or_raise(self, error: json.JSONDecodeError) -> None:
        line_number = self.line_number + self._buffer.count("\n", self._offset, error.pos)
        # No JSON token spans lines, so more input can only fix an error in the last line.
        if self._buffer.find("\n", error.pos) < 0:
            check_row_size(self.line_number, len(self._buffer) - self._offset)
            if self._fill_buffer():
                return
        raise RowError(
            self.line_number,
            f"found malformed JSON ({error.msg.removesuffix(' at')} at line {line_number}), "
            "expected a complete JSON value for each row",
        )


def _find_wrapping_key(stream: _JsonStream, options: ReadOptions) -> str | None:
    """Return the key that holds the rows, if the file is one object that is not itself a row."""
    if stream.peek_character() != "{":
        return None
    keys: list[str] = []
    first_items: dict[str, Any] = {}
    try:
        for key in stream.read_keys():
            if options.is_key_column(key):
                return None
            keys.append(key)
            if stream.peek_character() == "[":
                for _, item in stream.read_items():
                    first_items.setdefault(key, item)
            else:
                stream.read_value()
    except RowError:
        if first_items:
            raise
        return None  # Parsing the object as a row gives the more exact message.
    if stream.peek_character():
        return None
    # If there are other keys, a list of strings is more likely a row's tags, unless it is named
    # like `prompts`.
    candidates = [
        key
        for key, item in first_items.items()
        if isinstance(item, dict | list)
        or len(keys) == 1
        or options.is_key_column(key.lower().removesuffix("s"))
    ]
    if len(candidates) != 1 or keys.count(candidates[0]) > 1:
        return None
    if other_keys := [key for key in keys if key not in candidates]:
        options.warn(f"keys beside the list of rows are not read: {format_names(other_keys)}")
    return candidates[0]


def _read_top_level_rows(stream: _JsonStream, options: ReadOptions) -> NumberedRows:
    has_string_array = False
    while character := stream.peek_character():
        line_number = stream.line_number
        if character != "[":
            yield line_number, stream.read_value()
            continue
        items = stream.read_items()
        if not (first_entry := next(items, None)):
            continue
        _, first_item = first_entry
        items = itertools.chain([first_entry], items)
        if options.starts_array_row(first_item):
            yield line_number, [item for _, item in items]
            continue
        if isinstance(first_item, str):
            if has_string_array:
                raise RowError(
                    line_number,
                    "found a second list of strings, which may be one row or several. "
                    "Expected one list in the file, or an object for each row",
                )
            has_string_array = True
        yield from items
