"""Tests the preparation of the descriptor table."""

import re
import sys
from pathlib import Path

import pytest

from benchtask.executors.file_limits import (
    DEFAULT_FILE_LIMIT,
    expand_file_table,
    get_max_connections,
)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_expanded_file_table_has_an_entry_for_every_connection():
    expand_file_table()
    table_size = int(re.search(r"FDSize:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    assert table_size >= min(get_max_connections(), DEFAULT_FILE_LIMIT)
