"""Corrupts or swaps answers while more than `--fault-concurrency` requests are in flight."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

from benchtask.simulator.generation import Generation
from benchtask.simulator.settings import Settings
from benchtask.simulator.text import generate_output_words


class FaultInjector:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rng = random.Random(f"faults {settings.seed}")
        self._in_flight: list[Generation] = []
        self._unsampled: list[Generation] = []
        """The requests in flight for which no fault has been drawn."""

    @contextmanager
    def track_request(self, generation: Generation) -> Iterator[None]:
        """Draw faults once for each request that awaits its first token above the concurrency."""
        if not (self._settings.corrupt_percent or self._settings.swap_percent):
            yield
            return
        self._in_flight.append(generation)
        self._unsampled.append(generation)
        if len(self._in_flight) > self._settings.fault_concurrency:
            for candidate in self._unsampled:
                if not candidate.has_output:
                    self._draw_faults(candidate)
            self._unsampled.clear()
        try:
            yield
        finally:
            self._in_flight.remove(generation)
            if generation in self._unsampled:
                self._unsampled.remove(generation)

    def _draw_faults(self, generation: Generation) -> None:
        if self._rng.random() * 100 < self._settings.corrupt_percent:
            word_count = len(generation.output_words)
            generation.output_words = generate_output_words(str(self._rng.random()), word_count)
        if self._rng.random() * 100 < self._settings.swap_percent:
            others = [
                other
                for other in self._in_flight
                if other is not generation and not other.has_output
            ]
            if others:
                generation.swap_output(self._rng.choice(others))
