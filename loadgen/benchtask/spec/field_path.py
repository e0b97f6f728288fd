"""The location of a value in a manifest."""

from typing import Self

Keys = tuple[str | int, ...]
"""The mapping keys and list indexes that lead to a value."""


class FieldPath(str):
    """A path for messages, such as `spec.targets[0].tls`. Code must use `keys`, not the text."""

    keys: Keys
    """The keys below the root, as they are spelled in a manifest: ("targets", 0, "tls")."""

    def __new__(cls, root: str, keys: Keys = ()) -> Self:
        path = super().__new__(cls, root + format_keys(keys))
        path.keys = keys
        return path


def format_keys(keys: Keys) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
