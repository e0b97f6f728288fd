"""Waits for the processes that a test has started."""

import contextlib
import time

import psutil

WAIT_TIMEOUT_SECONDS = 60
EXIT_TIMEOUT_SECONDS = 3


def wait_until(condition, timeout_seconds=WAIT_TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def wait_for_exit(processes, timeout_seconds=EXIT_TIMEOUT_SECONDS):
    """A zombie has exited. `psutil.wait_procs` would wait until another process reaps it."""
    wait_until(lambda: all(map(_has_exited, processes)), timeout_seconds)


def _has_exited(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
