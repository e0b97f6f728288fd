"""Converts the exceptions of a preflight or a step into failures that can be reported."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from benchtask.errors import Reason, RunError
from benchtask.spec.credentials import redact_secrets, sanitize_message

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def convert_errors() -> Iterator[None]:
    """Raise a redacted RunError for any exception in the current task or in a loop callback.

    An exception in a callback loses a request, which would corrupt the metrics.
    """
    task = asyncio.current_task()
    callback_errors: list[BaseException] = []

    def handle_loop_exception(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if error and not isinstance(error, OSError) and task:
            callback_errors.append(error)
            task.cancel()

    asyncio.get_running_loop().set_exception_handler(handle_loop_exception)
    try:
        try:
            yield
        except asyncio.CancelledError:
            if callback_errors:
                raise callback_errors[0] from None
            raise
    except RunError as error:
        raise RunError(error.reason, redact_secrets(str(error))) from None
    except Exception as error:
        logger.exception("Internal error in benchtask")
        message = sanitize_message(f"Internal error in benchtask: {type(error).__name__}: {error}")
        raise RunError(Reason.INTERNAL_ERROR, message) from None
