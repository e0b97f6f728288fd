"""Reads the Azure LLM inference traces of 2023, 2024 and 2025."""

from typing import override

from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.formats.base import Deviation
from benchtask.workloads.trace.formats.table import TableReader
from benchtask.workloads.trace.formats.table_columns import TableColumns
from benchtask.workloads.trace.rows import TraceRequest


class AzureReader(TableReader):
    @override
    @classmethod
    def matches_row(cls, cells: TraceCells) -> bool:
        return cells.has_column("ContextTokens") and cells.has_column("GeneratedTokens")

    @override
    def parse_request(self, cells: TraceCells, columns: TableColumns) -> TraceRequest | None:
        request = super().parse_request(cells, columns)
        if request and cells.get_token_count("NumImages"):
            self.deviation_counts[Deviation.MEDIA_OMITTED] += 1
        return request
