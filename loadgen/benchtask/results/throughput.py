"""Selects the rate by which a step's throughput is charted, searched and compared."""

from typing import NamedTuple, Protocol

OUTPUT_TOKEN_UNIT = "output tokens/s"
INPUT_TOKEN_UNIT = "input tokens/s"
REQUEST_UNIT = "requests/s"


class Rates(Protocol):
    @property
    def requests_per_second(self) -> float | None: ...

    @property
    def input_tokens_per_second(self) -> float | None: ...

    @property
    def output_tokens_per_second(self) -> float | None: ...


class Rate(NamedTuple):
    value: float
    unit: str


def select_primary_rate(rates: Rates | None) -> Rate:
    """Return the output token rate or, if nothing was generated, the input token rate.

    The request rate stands in if the server counted no tokens. The value is 0 if it is unknown.
    """
    if rates is None or rates.requests_per_second is None:
        return Rate(0.0, OUTPUT_TOKEN_UNIT)
    if rates.output_tokens_per_second is not None:
        return Rate(rates.output_tokens_per_second, OUTPUT_TOKEN_UNIT)
    if rates.input_tokens_per_second is not None:
        return Rate(rates.input_tokens_per_second, INPUT_TOKEN_UNIT)
    return Rate(rates.requests_per_second, REQUEST_UNIT)
