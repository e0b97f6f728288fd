"""The `benchtask schema` command."""

from pathlib import Path

SCHEMA_PATH = Path(__file__).resolve().parents[1] / "spec" / "task.schema.json"


def print_schema() -> None:
    """Print a task's JSON Schema, for editors."""
    print(SCHEMA_PATH.read_text(encoding="utf-8"), end="")
