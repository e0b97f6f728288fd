"""Reads YAML as kubectl does, so that a file has the same meaning locally and in a cluster."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from yaml.composer import Composer
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import BaseResolver

from benchtask.errors import InvalidInputError
from benchtask.spec.field_path import Keys
from benchtask.spec.validation_errors import format_location, format_validation_error

MAX_DOCUMENT_BYTES = 3 * 2**20  # This is the API server's request size limit.
_MAX_VALUES = 200_000  # Aliases can expand a small file to billions of values.
_PLAIN_TAG = "plain"
_SCALAR_KEYWORDS = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]{0,18})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class _Loader(Composer, CParser, BaseResolver):
    """Combines libyaml's parser, which kubectl's is a port of, with PyYAML's Python composer.

    On deep nesting, that composer raises RecursionError instead of crashing the process.
    """

    def __init__(self, text: str | bytes) -> None:
        CParser.__init__(self, text)
        Composer.__init__(self)
        BaseResolver.__init__(self)

    def resolve(self, kind: type, value: Any, implicit: Any) -> str:
        return _PLAIN_TAG if kind is yaml.ScalarNode and implicit[0] else "str"


def _parse_scalar(node: yaml.Node) -> Any:
    """Parse a scalar as kubectl does. PyYAML reads 1e3 as a string and 1:30 as 90."""
    text: str = node.value
    if node.tag.endswith("str"):
        return text
    if text in _SCALAR_KEYWORDS:
        return _SCALAR_KEYWORDS[text]
    digits = text if text.startswith("_") else text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() else number
    return text


class _Dumper(yaml.SafeDumper):
    """Writes 60.0 as 60, and quotes the strings that only kubectl misreads, such as y and 1e3."""

    def represent_str(self, text: str) -> yaml.ScalarNode:
        node = super().represent_str(text)
        if _parse_scalar(yaml.ScalarNode(_PLAIN_TAG, text)) != text:
            node.style = '"'
        return node

    def represent_float(self, number: float) -> yaml.ScalarNode:
        if number.is_integer():
            return self.represent_int(int(number))
        return super().represent_float(number)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(float, _Dumper.represent_float)


def dump_document(value: Any) -> str:
    """Return YAML from which kubectl and `load_documents` read `value`."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=100)


@dataclass
class Document:
    """One YAML document, with the line of each of its values."""

    name: str
    value: Any = None
    lines: dict[Keys, int] = field(default_factory=dict)
    options: dict[Keys, str] = field(default_factory=dict)
    """The option, such as --set, that gave each value that is not from the file."""
    _value_count: int = 0

    def make_error(self, keys: Keys, message: str) -> InvalidInputError:
        return InvalidInputError(f"{format_location(self.name, self.lines, keys)}: {message}")

    def validate[ModelT: BaseModel](
        self, model: type[ModelT], by_name: bool | None = None
    ) -> ModelT:
        try:
            return model.model_validate(self.value, by_alias=True, by_name=by_name)
        except ValidationError as error:
            raise InvalidInputError(
                format_validation_error(error, model, self.name, self.lines, self.options)
            ) from None

    def _count_value(self) -> None:
        self._value_count += 1
        if self._value_count > _MAX_VALUES:
            raise self.make_error((), f"has more than {_MAX_VALUES} values: use fewer aliases")

    def build_value(self, node: yaml.Node, keys: Keys = ()) -> Any:
        self.lines.setdefault(keys, node.start_mark.line + 1)
        self._count_value()
        if isinstance(node, yaml.SequenceNode):
            return [self.build_value(item, (*keys, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return _parse_scalar(node)
        mapping = {}
        for name, (key, value) in self._collect_entries(node, keys).items():
            self.lines[*keys, name] = key.start_mark.line + 1
            mapping[name] = self.build_value(value, (*keys, name))
        return mapping

    def _collect_entries(
        self, node: yaml.Node, keys: Keys
    ) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        entries: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        key_lines: dict[str, int] = {}
        for key, value in node.value:
            self._count_value()
            if not isinstance(key, yaml.ScalarNode):
                raise self.make_error(
                    keys, "is not a value. Render any {{ template }}, or quote it"
                )
            self.lines[*keys, key.value] = key.start_mark.line + 1
            if key.value in key_lines:
                message = (
                    f"is also set on line {key_lines[key.value]}. Remove one, or add a missing `- `"
                )
                raise self.make_error((*keys, key.value), message)
            key_lines[key.value] = key.start_mark.line + 1
            if key.value != "<<":
                entries[key.value] = key, value
                continue
            merged_nodes = value.value if isinstance(value, yaml.SequenceNode) else [value]
            for merged_node in reversed(merged_nodes):
                if not isinstance(merged_node, yaml.MappingNode):
                    raise self.make_error(keys, "<< must refer to a mapping, such as *defaults")
                entries |= self._collect_entries(merged_node, keys)
        for name, (key, _) in entries.items():
            parsed_key = _parse_scalar(key)
            if isinstance(parsed_key, bool) and name != str(parsed_key).lower():
                message = (
                    f"kubectl reads this key as {str(parsed_key).lower()}, so put it in quotes"
                )
                raise self.make_error((*keys, name), message)
        return entries


def _make_syntax_error(error: yaml.MarkedYAMLError, name: str) -> InvalidInputError:
    """Describe `error` without PyYAML's excerpt of the file, which may contain a credential."""
    problem = re.sub("(?<=alias) .*", "", error.problem or "")
    mark = error.problem_mark
    hint = (
        "Check the indentation here and on the line above, retype any no-break space, "
        "and quote any value that contains `: `"
    )
    if "tab" in problem or "cannot start any token" in problem:
        hint = "Indent with spaces, not tabs. Remove any ``` line. Quote a value that starts with @"
    elif "alias" in problem:
        hint = "Quote a value that starts with *"
    elif error.context_mark and re.search("flow|quoted", error.context or ""):
        mark = error.context_mark
        hint = "Check the commas and the closing quote or bracket"
    elif "simple key" in (error.context or ""):
        mark = error.context_mark
        hint = "Write `key: value`, with a space after the colon"
    line = f", line {mark.line + 1}" if mark else ""
    return InvalidInputError(f"{name}{line}: not valid YAML ({problem}). {hint}")


def load_documents(text: str | bytes, name: str) -> list[Document]:
    """Return the non-empty documents. Bytes may be UTF-8, or UTF-16 with a BOM."""
    if len(text) > MAX_DOCUMENT_BYTES:
        raise InvalidInputError(
            f"{name} exceeds the size limit of {MAX_DOCUMENT_BYTES // 2**20} MiB"
        )
    documents = []
    try:
        for node in yaml.compose_all(text, _Loader):  # type: ignore[arg-type]
            document = Document(name)
            document.value = document.build_value(node)
            documents.append(document)
    except yaml.MarkedYAMLError as error:
        raise _make_syntax_error(error, name) from None
    except yaml.reader.ReaderError as error:
        raise InvalidInputError(
            f"{name}, byte {error.position}: invalid encoding ({error.reason}). Save it as UTF-8"
        ) from None
    except RecursionError:
        raise InvalidInputError(
            f"{name} is nested too deeply, or an alias refers to itself"
        ) from None
    return [document for document in documents if document.value is not None]


def load_single_document(text: str | bytes, name: str) -> Document:
    documents = load_documents(text, name)
    if not documents:
        raise InvalidInputError(f"{name} is empty")
    if len(documents) > 1:
        raise documents[1].make_error((), "a second document starts here, expected only one")
    return documents[0]
