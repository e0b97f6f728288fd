"""Parses a list or an object that a table stores as text."""

import ast
import json
import re
import warnings
from typing import Any

# numpy prints an array with spaces between its items. Python would join such strings silently.
_ITEM_END_PATTERN = re.compile(
    r"""('(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|[}\]])(\s+(?=['"{\[]))?""", re.DOTALL
)


def parse_nested_value(value: Any) -> Any:
    """Return the list or dict that `value` encodes as JSON or a Python literal, else `value`."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    try:
        return json.loads(value)
    except ValueError, RecursionError:
        pass
    source = _ITEM_END_PATTERN.sub(
        lambda match: f"{match[1]}," if match[2] else match[1], value.strip()
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # A SyntaxWarning would print the text.
            # The round trip rejects Python values that JSON lacks, such as sets and `...`.
            return json.loads(json.dumps(ast.literal_eval(source)))
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return value
