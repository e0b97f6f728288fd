"""Reads BurstGPT's format, with or without its session columns."""

from typing import override

from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.formats.table import TableReader


class BurstGptReader(TableReader):
    default_time_unit = "s"
    duration_column = "Elapsed time"

    @override
    @classmethod
    def matches_row(cls, cells: TraceCells) -> bool:
        return all(map(cells.has_column, ("Request tokens", "Response tokens", "Log Type")))
