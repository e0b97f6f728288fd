"""The type of a stored model's field whose value is a `StrEnum`."""

from enum import StrEnum
from typing import Annotated, TypeVar

from pydantic import Strict, WrapSerializer

_Member = TypeVar("_Member", bound=StrEnum)

# A `type` statement would add a nested reference to the JSON Schema, which the CRD cannot contain.
EnumField = Annotated[_Member, Strict(False), WrapSerializer(lambda member, _: str(member))]
"""Accepts and writes the member's value, which a strict model would otherwise reject in a dict."""
