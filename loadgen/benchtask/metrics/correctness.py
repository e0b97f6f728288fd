"""The reasons for which a checked response is incorrect."""

from enum import StrEnum


class IncorrectReason(StrEnum):
    """The values are stored in results and records."""

    LEAK = "Leak"
    TRUNCATED = "Truncated"
    MISSING_EXPECTED = "MissingExpected"
    INVALID_JSON = "InvalidJson"
    SCHEMA_VIOLATION = "SchemaViolation"
    MISSING_TOOL_CALL = "MissingToolCall"
    WRONG_TOOL = "WrongTool"
