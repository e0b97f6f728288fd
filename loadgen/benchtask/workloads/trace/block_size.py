"""Determines how many tokens each of a trace's block ids stands for."""

from benchtask.sources.containers.base import FileError, RowError
from benchtask.spec.limits import MAX_TOKENS

_CANDIDATE_SIZES = tuple(1 << exponent for exponent in range(14))


class BlockSizeDetector:
    """Narrows the range of block sizes for which each row's ids cover its prompt."""

    def __init__(self, declared_tokens: int | None, default_tokens: int | None) -> None:
        self.declared_tokens = declared_tokens
        """The size that the task or the file states."""
        self._default_tokens = default_tokens
        self._has_ids = False
        self._min_tokens = 1
        self._max_tokens = MAX_TOKENS

    def add_prompt(self, line_number: int, input_tokens: int, id_count: int) -> None:
        if not id_count:
            return
        self._has_ids = True
        # A partial last block may have an id or none.
        self._min_tokens = max(self._min_tokens, input_tokens // (id_count + 1) + 1)
        if id_count > 1:
            self._max_tokens = min(self._max_tokens, (input_tokens - 1) // (id_count - 1))
        if self.declared_tokens and self.declared_tokens > self._max_tokens:
            raise RowError(
                line_number,
                f"found {id_count:,} hash_ids for {input_tokens:,} input tokens, which is too many "
                f"for blocks of {self.declared_tokens:,} tokens. Correct trace.blockTokens",
            )

    def detect_block_tokens(self) -> int | None:
        """Return None if no row has ids. Raises FileError if the size is ambiguous."""
        if not self._has_ids:
            return None
        if self.declared_tokens:
            return self.declared_tokens
        sizes = [size for size in _CANDIDATE_SIZES if self._min_tokens <= size <= self._max_tokens]
        if len(sizes) == 1:
            return sizes[0]
        # Some exports omit the ids of a prompt's last blocks, so that no size fits exactly.
        default_tokens = self._default_tokens
        if default_tokens and default_tokens <= self._max_tokens:
            is_largest_valid_size = 2 * default_tokens > self._max_tokens
            if default_tokens in sizes or is_largest_valid_size:
                return default_tokens
        raise FileError(
            "the input lengths do not determine how many tokens each of the hash_ids stands for. "
            "Set trace.blockTokens"
        )
