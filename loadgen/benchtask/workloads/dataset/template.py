"""`dataset.template`: plain substitution of columns into text."""

import re

from benchtask.errors import InvalidInputError
from benchtask.sources.containers.base import RowError
from benchtask.workloads.dataset.messages import format_value
from benchtask.workloads.dataset.rows import RowCells

_NAME_PATTERN = r"\w[\w .-]*"
_PLACEHOLDER_PATTERN = re.compile(
    rf"\{{(?P<escaped>\{{{_NAME_PATTERN}\}})\}}|\{{(?P<column>{_NAME_PATTERN})\}}"
)


class Template:
    """`{name}` is a column's value and `{{name}}` is the text `{name}`. Other braces are text."""

    def __init__(self, text: str) -> None:
        self._text = text
        names = (match["column"] for match in _PLACEHOLDER_PATTERN.finditer(text))
        self.columns = tuple(dict.fromkeys(filter(None, names)))
        if not self.columns:
            raise InvalidInputError(
                "spec.workload.dataset.template: found no column, expected a column's name in "
                "single braces, such as {question}"
            )

    def render_prompt(self, cells: RowCells) -> str:
        values = {name: cells.take_value(name) for name in self.columns}
        if all(value is None for value in values.values()):
            raise RowError(
                cells.line_number, "expected a value in a column of dataset.template, found none"
            )
        texts = {
            name: "" if value is None else format_value(value) for name, value in values.items()
        }
        return _PLACEHOLDER_PATTERN.sub(
            lambda match: match["escaped"] or texts[match["column"]], self._text
        )
