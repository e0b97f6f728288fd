"""The limit on open files, which bounds the number of connections."""

import fcntl
import os
import resource
import sys
from pathlib import Path

from benchtask.errors import Reason, RunError

RESERVED_FILE_DESCRIPTORS = 64
DEFAULT_FILE_LIMIT = 65536  # This applies where the hard limit is unlimited.


def raise_file_limit(connection_count: int) -> None:
    """Raise the soft limit to the hard limit. Raises RunError if `connection_count` exceeds it."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    max_limit = DEFAULT_FILE_LIMIT if hard_limit == resource.RLIM_INFINITY else hard_limit
    if soft_limit != resource.RLIM_INFINITY and soft_limit < max_limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max_limit, hard_limit))
    if max(connection_count, 1) > get_max_connections():
        raise RunError(
            Reason.CLIENT_RESOURCES,
            f"{connection_count} connections need more open files than the limit of {max_limit}. "
            "Raise the limit (ulimit -n), or divide the load among more processes "
            "(workers)",
        )


def expand_file_table() -> None:
    """Make the kernel allocate this process's descriptor table now, and not during the load.

    Linux doubles the table when a new descriptor exceeds it. In a process with threads, that
    blocks for an RCU grace period of several milliseconds or more, which delays sends and reads.
    """
    highest_descriptor = min(get_max_connections(), DEFAULT_FILE_LIMIT - 1)
    with Path(os.devnull).open("rb") as file:
        os.close(fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, highest_descriptor))


def get_max_connections() -> int:
    """Return the open-file limit, less the descriptors that are reserved for other files."""
    soft_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft_limit == resource.RLIM_INFINITY:
        return sys.maxsize
    return soft_limit - RESERVED_FILE_DESCRIPTORS
