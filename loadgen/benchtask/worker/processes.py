"""Starts and stops child processes, each of which has a control socket to its parent."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from typing import Protocol

from benchtask.spec.credentials import redact_secrets

EXIT_TIMEOUT_SECONDS = 5

type ProcessMain = Callable[[socket.socket], None]
"""The program of a child process. It must return when its control socket reaches EOF."""


class Closeable(Protocol):
    def close(self) -> None: ...


@dataclass(frozen=True)
class ChildProcess:
    process: BaseProcess
    control_socket: socket.socket

    def describe_exit(self) -> str:
        """Wait for the process, whose control socket has closed, and return how it ended."""
        self.process.join(EXIT_TIMEOUT_SECONDS)
        exit_code = self.process.exitcode or 0
        if exit_code >= 0:
            return f"exited with code {exit_code}"
        description = f"was killed by signal {-exit_code}"
        if -exit_code == signal.SIGKILL:
            description += (
                ". If it ran out of memory, lower the load or, in a cluster, raise spec.memory"
            )
        return description


def start_processes(
    programs: Iterable[ProcessMain], parent_handles: Sequence[Closeable] = ()
) -> list[ChildProcess]:
    """Start a process for each program. Call this while no other thread or event loop runs.

    Each child closes its copy of `parent_handles`.
    """
    # A fork shares the imported modules and the loaded data. It is safe only on Linux.
    context = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing
    # A collection would copy the shared pages, and takes about 0.2 s when the parent exits.
    gc.freeze()
    children: list[ChildProcess] = []
    for program in programs:
        parent_socket, child_socket = socket.socketpair()
        handles = [*parent_handles, parent_socket, *(child.control_socket for child in children)]
        process = context.Process(target=_run_child, args=(program, child_socket, handles))
        process.start()
        child_socket.close()
        children.append(ChildProcess(process, parent_socket))
    return children


def stop_processes(children: Sequence[ChildProcess]) -> None:
    """Close the control sockets, and kill the children that outlast EXIT_TIMEOUT_SECONDS."""
    for child in children:
        child.control_socket.close()
    deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
    for child in children:
        child.process.join(max(deadline - time.monotonic(), 0))
        child.process.kill()


def _run_child(
    program: ProcessMain, control_socket: socket.socket, parent_handles: Sequence[Closeable]
) -> None:
    os.setsid()  # In a separate session, only the coordinator receives Ctrl-C.
    # An inherited copy would keep a socket open after its owner exits, so its peer would not stop.
    for handle in parent_handles:
        handle.close()
    try:
        program(control_socket)
    except Exception:
        print(redact_secrets(traceback.format_exc()), file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # A normal exit would wait for any thread that is still reading a file.
