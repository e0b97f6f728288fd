"""Loads a tokenizer and counts tokens."""

import math
from pathlib import Path

from tokenizers import CompiledTokenizer, Tokenizer

from benchtask.errors import InvalidInputError
from benchtask.spec.credentials import sanitize_message

MAX_ERROR_CHARACTERS = 200
_CHARACTERS_PER_TOKEN = 4


def load_tokenizer(path: Path) -> CompiledTokenizer:
    """Load the tokenizer.json at `path`, which `SourceFetcher` has checked."""
    try:
        tokenizer = Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
        # Some files enable these settings, which would give every text the same token count.
        tokenizer.truncation = tokenizer.padding = None
        return tokenizer.compile()
    except Exception as error:  # The library defines no specific exception class.
        reason = sanitize_message(str(error), MAX_ERROR_CHARACTERS)
        raise InvalidInputError(
            f"spec.tokenizer: {path} is not a valid tokenizer.json: {reason}"
        ) from None


def count_tokens(tokenizer: CompiledTokenizer, text: str) -> int:
    return len(tokenizer.encode(text, add_special_tokens=False))


def estimate_token_count(character_count: int) -> int:
    return math.ceil(character_count / _CHARACTERS_PER_TOKEN)
