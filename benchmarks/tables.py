"""Prints measurements, and the targets that they meet or miss, as Markdown tables."""

import sys
from dataclasses import dataclass
from typing import TextIO

MAX_PEER_RATIO = 0.5


@dataclass(frozen=True, kw_only=True)
class Target:
    name: str
    actual: float
    limit: float
    is_minimum: bool = False

    @property
    def is_met(self) -> bool:
        return self.actual >= self.limit if self.is_minimum else self.actual <= self.limit


def print_row(cells: list[str], file: TextIO = sys.stdout) -> None:
    print(f"| {' | '.join(cells)} |", file=file, flush=True)


def print_header(headings: list[str]) -> None:
    print_row(headings)
    print_row(["---"] * len(headings))


def print_targets(targets: list[Target]) -> None:
    print()
    print_header(["Figure", "Measured", "Target", "Result"])
    for target in targets:
        limit = f"{'at least' if target.is_minimum else 'at most'} {target.limit:g}"
        print_row(
            [target.name, f"{target.actual:.2f}", limit, "met" if target.is_met else "MISSED"]
        )
