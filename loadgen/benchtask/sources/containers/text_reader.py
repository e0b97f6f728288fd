"""Streams plain text as one string for each line that is not blank."""

import re
from typing import TextIO

from benchtask.sources.containers.base import NumberedRows, ReadOptions, RowError, read_lines

_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:.*\}[\s,]*')


def read_text_rows(text: TextIO, options: ReadOptions) -> NumberedRows:
    for line_number, line in enumerate(read_lines(text), 1):
        row = line.removesuffix("\n").removeprefix("\ufeff")
        if options.text_format is None and _JSON_OBJECT.fullmatch(row):
            raise RowError(
                line_number,
                "found a JSON object, expected plain text as on the first line. Remove the lines "
                "that are not JSON or, if every line is meant as text, set `format: text`",
            )
        if row.strip():
            yield line_number, row
