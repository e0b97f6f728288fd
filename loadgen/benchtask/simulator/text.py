"""The simulated model: tokenization, the chat template and deterministic output."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from tokenizers import Tokenizer

from benchtask.errors import InvalidInputError

TokenSequence = Sequence[str | int]


class Tokenize(Protocol):
    def __call__(self, text: str, *, add_special_tokens: bool) -> TokenSequence: ...


MIN_NATURAL_LENGTH = 20
MAX_NATURAL_LENGTH = 60
# Each of these words is one token in real vocabularies.
_VOCABULARY = (
    *("time", "year", "people", "way", "day", "thing", "life", "child", "world", "school"),
    *("state", "family", "group", "country", "hand", "part", "place", "case", "week", "work"),
    *("night", "point", "home", "water", "room", "area", "money", "story", "book", "word"),
)


def generate_output_words(prompt: str, count: int | None = None) -> list[str]:
    """Return the output for `prompt`: `count` words or, by default, its natural length.

    Each word is one token, and is sent with a leading space. For one prompt, a shorter output is
    a prefix of a longer one.
    """
    rng = random.Random(prompt)
    natural_length = rng.randint(MIN_NATURAL_LENGTH, MAX_NATURAL_LENGTH)
    return rng.choices(_VOCABULARY, k=natural_length if count is None else count)


def load_tokenizer(path: Path | None) -> Tokenize:
    """Load a tokenizer.json. If `path` is None, each word counts as one token."""
    if path is None:
        return lambda text, add_special_tokens: text.split()
    file = path / "tokenizer.json" if path.is_dir() else path
    try:
        tokenizer = Tokenizer.from_file(str(file)).compile()
    except Exception as error:  # The library raises no more specific type.
        raise InvalidInputError(
            f"Cannot load the tokenizer {file}: {error}. Set --tokenizer to a tokenizer.json."
        ) from error

    def tokenize(text: str, *, add_special_tokens: bool) -> TokenSequence:
        return tokenizer.encode(
            text, add_special_tokens=add_special_tokens, padding=None, truncation=None
        ).ids

    return tokenize


def apply_chat_template(
    messages: Sequence[tuple[str, TokenSequence, str]], tokenize: Tokenize
) -> TokenSequence:
    """Enclose each (role, media tokens, text) in two tokens. One more starts the response."""
    tokens: list[str | int] = []
    for role, media_tokens, text in messages:
        tokens += [
            f"<|{role}|>",
            *media_tokens,
            *tokenize(text, add_special_tokens=False),
            "<|end|>",
        ]
    return [*tokens, "<|assistant|>"]
