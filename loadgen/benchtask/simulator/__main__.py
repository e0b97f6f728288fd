"""Runs the simulator as a child process that exits when stdin closes, so it is never orphaned."""

import os
import threading

from benchtask.simulator.server import serve_forever
from benchtask.simulator.settings import Settings


def _exit_when_stdin_closes() -> None:
    while os.read(0, 4096):
        pass
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_when_stdin_closes, daemon=True).start()
    serve_forever(Settings(), "127.0.0.1", 0)
