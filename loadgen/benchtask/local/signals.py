"""The signals that interrupt a local run."""

import contextlib
import signal
from collections.abc import Callable, Iterator

# SIGTSTP (Ctrl-Z) cancels too. A suspended parent would leave its workers sending load, and a
# suspended worker would count the pause as latency.
INTERRUPT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP)


def set_interrupt_handler(on_interrupt: Callable[[], object]) -> None:
    """Call `on_interrupt` in the main thread for each of INTERRUPT_SIGNALS.

    Unlike an event loop's handler, it stays installed after the loop closes. A second Ctrl-C
    therefore can't stop the outputs from being written.
    """
    for signal_number in INTERRUPT_SIGNALS:
        signal.signal(signal_number, lambda *_: on_interrupt())


@contextlib.contextmanager
def restore_signal_handlers() -> Iterator[None]:
    """Restore the current handlers of INTERRUPT_SIGNALS when the block ends."""
    handlers = {
        signal_number: signal.getsignal(signal_number) for signal_number in INTERRUPT_SIGNALS
    }
    try:
        yield
    finally:
        for signal_number, handler in handlers.items():
            signal.signal(signal_number, handler)
