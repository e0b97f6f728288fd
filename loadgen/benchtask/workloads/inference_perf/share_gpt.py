"""Parses ShareGPT rows by inference-perf's rules, which differ from those for other datasets."""

import math
from dataclasses import dataclass

from tokenizers import CompiledTokenizer

from benchtask.sources.containers.base import RowError
from benchtask.spec.target import ApiType
from benchtask.spec.workload import InferencePerfTurns
from benchtask.workloads.dataset.literals import parse_nested_value
from benchtask.workloads.dataset.rows import DatasetRow, RowCells
from benchtask.workloads.tokenizer import count_tokens, estimate_token_count

MIN_TURN_COUNT = 2


@dataclass
class ShareGptRowParser:
    rules: InferencePerfTurns
    tokenizer: CompiledTokenizer | None
    start_index: int | None = None
    """The index of the first row to send. inference-perf starts at the file's second record."""

    def parse_row(self, cells: RowCells) -> DatasetRow | None:
        row = self._build_row(cells.line_number, _parse_turns(cells))
        if row and isinstance(row_id := cells.take_value("id"), str | int):
            row.id = str(row_id)
        if self.start_index is None:
            self.start_index = 1 if row else 0
        return row

    def _build_row(self, line_number: int, turns: list[tuple[str, str]]) -> DatasetRow | None:
        rules = self.rules
        if len(turns) < MIN_TURN_COUNT:
            return None
        if rules.send == "all":
            messages = [{"role": role, "content": text} for role, text in turns]
            return DatasetRow(line_number, messages, api=ApiType.CHAT)
        (_, prompt), (_, response) = turns[:2]
        output_token_count = self._count_tokens(response)
        if not (
            prompt
            and _is_in_range(rules.min_output_tokens, output_token_count, rules.max_output_tokens)
        ):
            return None
        has_input_bounds = rules.min_input_tokens or rules.max_input_tokens is not None
        if has_input_bounds and not _is_in_range(
            rules.min_input_tokens, self._count_tokens(prompt), rules.max_input_tokens
        ):
            return None
        return DatasetRow(line_number, prompt, output_tokens=output_token_count or 1)

    def _count_tokens(self, text: str) -> int:
        if self.tokenizer:
            return count_tokens(self.tokenizer, text)
        return estimate_token_count(len(text))


def _is_in_range(minimum: int | None, token_count: int, maximum: int | None) -> bool:
    return (minimum or 0) <= token_count <= (math.inf if maximum is None else maximum)


def _parse_turns(cells: RowCells) -> list[tuple[str, str]]:
    error_message = 'expected "conversations": a list of objects with a "from" and a text "value"'
    raw_turns = parse_nested_value(cells.take_value("conversations")) or []
    if "conversations" not in cells.names or not isinstance(raw_turns, list):
        raise RowError(cells.line_number, error_message)
    turns = []
    for turn in raw_turns:
        match turn:
            case {"from": role, "value": str(text)}:
                turns.append(("assistant" if role == "gpt" else "user", text))
            case _:
                raise RowError(cells.line_number, error_message)
    return turns
