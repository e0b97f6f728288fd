"""Detects whether `cache_salt` isolates a server's prefix cache."""

from benchtask.apis.options import ApiOptions
from benchtask.apis.response import Response
from benchtask.metrics.error_cause import INVALID_REQUEST_STATUSES
from benchtask.worker.preflight.prober import (
    Prober,
    get_long_word_count,
    is_success,
)

INVALID_SALT = 1
"""vLLM and SGLang both reject a salt that is not a string."""
MIN_HIT_FRACTION = 1 / 4
"""Fewer cached tokens than this fraction of the prompt may be only the chat template."""


async def detect_cache_salt_support(prober: Prober, options: ApiOptions) -> bool | None:
    """Return whether a new salt forces a cache miss, or None if the probes are inconclusive."""
    # A salt in extraBody replaces the generated salt, so all requests share it.
    if not options.supports_cache_salt or "cache_salt" in options.extra_body:
        return False
    prompt = prober.create_unique_text(get_long_word_count(options))

    async def send_with_salt(suffix: str) -> Response:
        return await prober.send_prompt(
            options, prompt, {"cache_salt": f"{prober.probe_id}-{suffix}"}
        )

    if not is_success(await send_with_salt("a")):
        return None
    if _is_cache_hit(await send_with_salt("b")):
        return False
    invalid_response = await prober.send_prompt(options, prompt, {"cache_salt": INVALID_SALT})
    if invalid_response.status in INVALID_REQUEST_STATUSES:
        return True
    if not is_success(invalid_response):
        return None
    repeated_response = await send_with_salt("a")
    if repeated_response.cached_tokens is None:
        return False
    if not _is_cache_hit(repeated_response):
        return None  # The cache is off, or its blocks are larger than the prompt.
    # The miss under the second salt may have come from another replica, so it is confirmed.
    return not _is_cache_hit(await send_with_salt("c"))


def _is_cache_hit(response: Response) -> bool:
    return (response.cached_tokens or 0) > (response.input_tokens or 0) * MIN_HIT_FRACTION
