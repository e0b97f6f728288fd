"""A user's text, indexed so that a passage with a given token count is one slice."""

import codecs
import functools
import hashlib
import re
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer

from benchtask.errors import InvalidInputError
from benchtask.workloads.tokenizer import count_tokens

FIELD_PATH = "spec.workload.corpus"
MAX_CORPUS_BYTES = 8 * 2**20
MIN_CORPUS_TOKENS = 256
MAX_SEGMENT_CHARACTERS = 200
"""A passage ends between segments, so a longer one would leave a long remainder of random words."""
# Tokenizers do not merge across a single space between words, or into CJK punctuation that follows
# a letter. The token counts of the segments between these boundaries therefore add up.
_SEGMENT_BOUNDARY = re.compile(r"(?<=\S)(?= \S)|(?<=\w)(?=[\u3001\u3002\uff0c])|\Z")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08]")
_PRECEDING_WORD = "the"


@dataclass(frozen=True, kw_only=True)
class Corpus:
    text: str
    character_offsets: NDArray[np.int64]
    """The start of each segment in `text`, followed by the length of `text`."""
    token_offsets: NDArray[np.int64]
    """The number of tokens before each of `character_offsets`."""
    content_hash: str

    @property
    def token_count(self) -> int:
        return int(self.token_offsets[-1])

    def cut_passage(self, rng: np.random.Generator, max_tokens: int) -> tuple[str, int]:
        """Return the longest passage at a random offset within `max_tokens`, and its token count.

        It is counted as the continuation of a word, and wraps around at the end of the corpus.
        """
        start_index = int(rng.integers(len(self.token_offsets) - 1))
        start_tokens = int(self.token_offsets[start_index])
        wrap_count, remainder = divmod(start_tokens + max_tokens, self.token_count)
        end_index = int(self.token_offsets.searchsorted(remainder, side="right")) - 1
        token_count = wrap_count * self.token_count + int(self.token_offsets[end_index])
        start, end = self.character_offsets[start_index], self.character_offsets[end_index]
        if wrap_count:
            passage = self.text[start:] + self.text * (wrap_count - 1) + self.text[:end]
        else:
            passage = self.text[start:end]
        return passage, token_count - start_tokens


def load_corpus(path: Path, tokenizer: CompiledTokenizer | None, max_prompt_tokens: int) -> Corpus:
    """Index the text file at `path`. Without `tokenizer`, each word counts as one token."""
    count_segment_tokens = _create_segment_counter(tokenizer)
    text_bytes = bytearray()
    character_offsets = array("q", [0])
    token_offsets = array("q", [0])
    for segment in _iter_segments(_read_text(path)):
        text_bytes += segment.encode()
        character_offsets.append(character_offsets[-1] + len(segment))
        token_offsets.append(token_offsets[-1] + count_segment_tokens(segment))
    min_tokens = max(MIN_CORPUS_TOKENS, max_prompt_tokens)
    if token_offsets[-1] < min_tokens:
        raise InvalidInputError(
            f"{FIELD_PATH}: it has {token_offsets[-1]:,} usable tokens, and needs at least "
            f"{min_tokens:,}, so that no prompt repeats its own text. Runs of over "
            f"{MAX_SEGMENT_CHARACTERS} characters with no space, and text beyond "
            f"{MAX_CORPUS_BYTES // 2**20} MiB, are not used"
        )
    return Corpus(
        text=text_bytes.decode(),
        character_offsets=np.frombuffer(character_offsets, np.int64),
        token_offsets=np.frombuffer(token_offsets, np.int64),
        content_hash=hashlib.sha256(text_bytes).hexdigest(),
    )


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise InvalidInputError(f"{FIELD_PATH}: it is a directory. Specify one UTF-8 text file")
    with path.open("rb") as file:
        content = file.read(MAX_CORPUS_BYTES)
    hint = "Specify an uncompressed UTF-8 text file"
    try:
        # The size limit can split a character, which an incremental decoder omits.
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(content)
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"{FIELD_PATH}: byte {error.start} is not UTF-8. {hint}") from None
    if match := _CONTROL_CHARACTER.search(text):
        raise InvalidInputError(
            f"{FIELD_PATH}: character {match.start()} is a binary control code. {hint}"
        )
    return text.replace("\r\n", "\n")


def _iter_segments(text: str) -> Iterator[str]:
    text = f" {text.strip()}"
    start = 0
    for boundary in _SEGMENT_BOUNDARY.finditer(text):
        if boundary.start() - start <= MAX_SEGMENT_CHARACTERS:
            yield text[start : boundary.start()]
        start = boundary.start()


def _create_segment_counter(tokenizer: CompiledTokenizer | None) -> Callable[[str], int]:
    """Return a function that counts the tokens that a segment adds to a preceding word."""

    def count_text_tokens(text: str) -> int:
        return count_tokens(tokenizer, text) if tokenizer else len(text.split())

    word_tokens = count_text_tokens(_PRECEDING_WORD)
    return functools.cache(
        lambda segment: count_text_tokens(_PRECEDING_WORD + segment) - word_tokens
    )
