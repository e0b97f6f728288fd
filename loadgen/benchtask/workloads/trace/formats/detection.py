"""Selects the reader of a trace by the columns of its first row."""

from benchtask.spec.trace import Trace, TraceFormat
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.formats.azure import AzureReader
from benchtask.workloads.trace.formats.bailian import BailianReader
from benchtask.workloads.trace.formats.base import TraceReader
from benchtask.workloads.trace.formats.burstgpt import BurstGptReader
from benchtask.workloads.trace.formats.literal_prompts import LITERAL_COLUMNS
from benchtask.workloads.trace.formats.mooncake import MooncakeReader
from benchtask.workloads.trace.formats.otel import SPAN_LIST_COLUMNS, OtelReader
from benchtask.workloads.trace.formats.records import RecordsReader
from benchtask.workloads.trace.formats.table import TableReader
from benchtask.workloads.trace.formats.table_columns import INPUT_COLUMNS
from benchtask.workloads.trace.formats.weka import WekaReader

READER_TYPES: dict[TraceFormat, type[TraceReader]] = {
    "weka": WekaReader,
    "otel": OtelReader,
    "records": RecordsReader,
    "bailian": BailianReader,
    "mooncake": MooncakeReader,
    "azure": AzureReader,
    "burstgpt": BurstGptReader,
    "table": TableReader,
}
"""In order of detection. The last one matches any row."""


def detect_format(cells: TraceCells) -> TraceFormat:
    return next(name for name, reader in READER_TYPES.items() if reader.matches_row(cells))


def list_key_columns(settings: Trace) -> list[str]:
    """Return names of which a row of any format has one, and a title or a wrapper has none."""
    overrides = settings.columns.to_dict().values() if settings.columns else ()
    format_columns = ("block_size", "span_id", "startMs", *SPAN_LIST_COLUMNS)
    return [*overrides, *INPUT_COLUMNS, *LITERAL_COLUMNS, *format_columns]
