"""An instance pod's log: redacts each line, and copies the last ones to the termination log."""

import logging
import os
import threading
from collections import deque
from pathlib import Path
from typing import override

from benchtask.spec.credentials import register_secret, sanitize_message
from benchtask.spec.source import SECRET_VARIABLE_PREFIX

TERMINATION_LOG_PATH = Path("/dev/termination-log")
# The kubelet keeps 4096 bytes of a termination message.
MAX_TAIL_LINES = 15
MAX_LINE_LENGTH = 250
logger = logging.getLogger(__name__)


class TailHandler(logging.Handler):
    """Writes the last lines after each record, because a killed process cannot write them."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._lines: deque[str] = deque(maxlen=MAX_TAIL_LINES)

    @override
    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(sanitize_message(record.getMessage(), MAX_LINE_LENGTH))
        try:
            self._path.write_text("\n".join(self._lines), "utf-8")
        except OSError:
            self.handleError(record)


def register_secret_variables() -> None:
    """Redact the values of the pod's Secrets, which otherwise only the instance process reads."""
    for name, value in os.environ.items():
        if name.startswith(SECRET_VARIABLE_PREFIX):
            register_secret(value.strip())


def log_lines(text: str) -> None:
    for line in text.splitlines():
        logger.error("%s", sanitize_message(line, MAX_LINE_LENGTH))


def start_log_forwarder(read_descriptor: int) -> threading.Thread:
    """Log each line of a pipe until all its writers have closed it."""

    def forward_lines() -> None:
        with open(read_descriptor, encoding="utf-8", errors="replace") as pipe:
            for line in pipe:
                log_lines(line)

    thread = threading.Thread(target=forward_lines, daemon=True)
    thread.start()
    return thread
