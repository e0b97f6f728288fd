"""The simulator's settings, which docs/simulator.md describes."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from benchtask.errors import InvalidInputError

_VALID_RANGES = {
    "ttft_ms": (0, math.inf),
    "prefill_ms_per_1k": (0, math.inf),
    "itl_ms": (0, math.inf),
    "slowdown": (0, math.inf),
    "jitter": (0, 1),
    "max_running": (1, math.inf),
    "max_queued": (0, math.inf),
    "max_model_len": (2, math.inf),
    "cache_tokens": (0, math.inf),
    "reasoning_tokens": (0, math.inf),
    "fail_percent": (0, 100),
    "corrupt_percent": (0, 100),
    "swap_percent": (0, 100),
    "fault_concurrency": (0, math.inf),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str = "simulated"
    max_model_len: int = 131_072
    tokenizer: Path | None = None
    chat_only: bool = False
    reasoning_tokens: int = 0
    unparsed_reasoning: bool = False
    """For tests: reasoning is ordinary text that ends with </think>."""
    ttft_ms: float = 20
    prefill_ms_per_1k: float = 20
    itl_ms: float = 5
    slowdown: float = 0.02
    jitter: float = 0
    max_running: int = 32
    max_queued: int | None = None
    cache_tokens: int = 1_048_576
    ignore_cache_salt: bool = False
    """For tests: any cache_salt is accepted and has no effect, as in llama.cpp."""
    fail_percent: float = 0
    corrupt_percent: float = 0
    swap_percent: float = 0
    fault_concurrency: int = 1
    seed: int = 0
    api_key: str | None = field(default=None, repr=False)
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in _VALID_RANGES.items():
            value = getattr(self, name)
            if value is None or (minimum <= value <= maximum and value != math.inf):
                continue
            expected = (
                f"of {minimum} or more" if maximum == math.inf else f"from {minimum} to {maximum}"
            )
            option = name.replace("_", "-")
            raise InvalidInputError(f"--{option} is {value}. Expected a number {expected}.")
        if self.tls_key and not self.tls_cert:
            raise InvalidInputError("--tls-key requires --tls-cert.")
