"""Event loop timers for delays in nanoseconds."""

import asyncio
from collections.abc import Callable

# The event loop's timers count whole milliseconds, so a shorter delay is treated as elapsed.
TIMER_SLACK_NS = 500_000
TIMER_RESOLUTION_SECONDS = 0.001


def to_nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def schedule_callback[*Arguments](
    loop: asyncio.AbstractEventLoop,
    delay_ns: int,
    callback: Callable[[*Arguments], None],
    *arguments: *Arguments,
) -> None:
    """Call `callback` after `delay_ns`, and in a later iteration of `loop` in any case."""
    seconds = max(delay_ns / 1e9, TIMER_RESOLUTION_SECONDS) if delay_ns > TIMER_SLACK_NS else 0
    loop.call_later(seconds, callback, *arguments)
