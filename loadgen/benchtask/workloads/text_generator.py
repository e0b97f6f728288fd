"""Generates text with a known token count, from random words or from a corpus."""

import re
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer

from benchtask.errors import InvalidInputError
from benchtask.workloads.corpus import Corpus
from benchtask.workloads.tokenizer import count_tokens

# In common tokenizers, each of these words is one token when it follows a space.
COMMON_WORDS = """
about after again air all also always and animal answer any area ask back bad bank base bed
before best better between big bird black blue board boat body book both box boy bring build
business but buy call can car care carry case cat change check child city class clear close cold
come common company could country course cover cut dark data day deep dog door down draw drive
each early earth east easy eat end enough even every eye face fact fall family far farm fast
father feel few field find fine fire first fish five floor follow food foot for form four free
friend from front full game garden get girl give glass gold good great green ground group grow
half hand happy hard have head hear heart heavy help here high hold home hope horse hot hour house
how idea island job just keep key kind king know land large last late learn leave left letter life
light like line list little live long look love low make man many map market may mind money month
moon more morning most mother move much music name near need never new next night north note now
number off office often oil old once one only open order other our out over page paper part party
pay people picture piece place plan plant play point power problem put question rain read real red
rest right river road rock room round rule run same say school sea second see set ship short show
side simple size sleep slow small snow some song soon sound south space speak stand star start
state stay step still stone stop story street strong study summer sun table take talk team tell
test than that the then there thing think three time today top town tree true try turn two under
use very voice wait walk wall want war warm watch water way week well west what when where white
whole wide will wind window winter with woman wood word work world write year young
""".split()  # noqa: SIM905

MAX_VOCABULARY_SIZE = 4096
MIN_VOCABULARY_SIZE = 16
MARKER_WORD_COUNT = 4
"""Passages of a corpus overlap, so each starts with random words that prevent prefix cache hits."""
_WORD_TOKEN_PATTERN = re.compile("[Ġ▁ ]?([a-z]{3,9})")


def _find_single_token_words(tokenizer: CompiledTokenizer) -> list[str]:
    """Return words that are one token at any position, so that token count equals word count."""
    words: dict[str, None] = {}
    for token_id in range(tokenizer.get_vocab_size()):
        match = _WORD_TOKEN_PATTERN.fullmatch(tokenizer.id_to_token(token_id) or "")
        if match is None:
            continue
        word = match[1]
        if word not in words and count_tokens(tokenizer, f"{word} {word}") == 2:
            words[word] = None
            if len(words) == MAX_VOCABULARY_SIZE:
                break
    return list(words)


@dataclass(frozen=True)
class TextGenerator:
    """Generates text for one target. Joining texts with a space adds up their token counts."""

    vocabulary: NDArray[np.bytes_]
    tokens_per_word: float = 1.0
    template_token_count: int = 0
    """The number of special or chat template tokens that the server adds to a prompt."""
    corpus: Corpus | None = None

    @classmethod
    def from_tokenizer(cls, tokenizer: CompiledTokenizer | None) -> Self:
        words = _find_single_token_words(tokenizer) if tokenizer else COMMON_WORDS
        if len(words) < MIN_VOCABULARY_SIZE:
            raise InvalidInputError(
                f"spec.tokenizer: its vocabulary has {len(words)} single-token English words, "
                f"and at least {MIN_VOCABULARY_SIZE} are required. "
                "Omit spec.tokenizer to size prompts by the server's token counts"
            )
        return cls(np.array([f" {word}".encode() for word in words]))

    def shuffle_vocabulary(self, rng: np.random.Generator) -> Self:
        """Return a generator that gives other words, with the same counts, for the same seeds."""
        return replace(self, vocabulary=rng.permutation(self.vocabulary))

    def generate_text(self, rng: np.random.Generator, token_count: int) -> str:
        """Return at least one word. `token_count` excludes the server's template tokens.

        For equal states of `rng`, a shorter text is a prefix of a longer one, except for the
        random words that complete a passage of a corpus.
        """
        if self.corpus is None:
            return self._generate_words(rng, self._count_words(token_count))
        # One draw for each text keeps `skip_text` independent of the corpus.
        passage_rng = np.random.default_rng(rng.bit_generator.random_raw())
        marker_tokens = max(min(token_count, MARKER_WORD_COUNT), 1)
        text = self._generate_words(passage_rng, marker_tokens)
        if token_count <= marker_tokens:
            return text
        passage, passage_tokens = self.corpus.cut_passage(passage_rng, token_count - marker_tokens)
        if missing_tokens := token_count - marker_tokens - passage_tokens:
            return f"{text}{passage} {self._generate_words(passage_rng, missing_tokens)}"
        return text + passage

    def _generate_words(self, rng: np.random.Generator, word_count: int) -> str:
        indexes = (rng.random(word_count) * len(self.vocabulary)).astype(np.intp)
        # The array pads each word with NUL bytes, and each word starts with a space.
        return self.vocabulary.take(indexes).tobytes().translate(None, b"\0")[1:].decode()

    def skip_text(self, rng: np.random.Generator, token_count: int) -> None:
        """Advance `rng`, which comes from `create_rng`, as `generate_text` would."""
        draw_count = 1 if self.corpus else self._count_words(token_count)
        cast("np.random.PCG64", rng.bit_generator).advance(draw_count)

    def _count_words(self, token_count: int) -> int:
        return max(round(token_count / self.tokens_per_word), 1)
