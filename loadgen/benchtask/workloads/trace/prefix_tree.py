"""Finds the longest prefix that a sequence of block ids shares with any earlier sequence."""

import itertools
import operator
from array import array
from collections.abc import Sequence

_ROOT = -1


class PrefixTree:
    """A radix tree with one branch for each sequence, which costs 8 bytes for a distinct block.

    Sequences match by path, because equal ids after different prefixes are not cache hits.
    """

    def __init__(self) -> None:
        self._branches: list[array[int]] = []
        self._branch_indexes: dict[tuple[int, int, int], int] = {}
        """Maps a parent branch, the depth of the fork and the first block id to the branch."""

    def insert_blocks(self, block_ids: Sequence[int]) -> int:
        """Add `block_ids`, and return how many of the leading ones were already present."""
        branch_index = _ROOT
        depth = 0
        while depth < len(block_ids):
            remaining_ids = block_ids[depth:]
            key = (branch_index, depth, remaining_ids[0])
            branch_index = self._branch_indexes.setdefault(key, len(self._branches))
            if branch_index == len(self._branches):
                self._branches.append(array("q", remaining_ids))
                break
            depth += _count_common_ids(self._branches[branch_index], remaining_ids)
        return depth


def _count_common_ids(first: Sequence[int], second: Sequence[int]) -> int:
    differences = map(operator.ne, first, second, strict=False)
    mismatches = itertools.compress(itertools.count(), differences)
    return next(mismatches, min(len(first), len(second)))
