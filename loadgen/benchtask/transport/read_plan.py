"""Pure decisions on how much of a stream with a forced length may accumulate before a read."""

MIN_BATCH_CHUNKS = 4
MAX_LOW_WATER_BYTES = 16384
"""Well under the default receive buffer, so that unread data never slows the server."""
LOW_WATER_FRACTION = 0.75
"""A margin for chunks that are smaller than the ones measured."""
MIN_TAIL_CHUNKS = 4
TAIL_FRACTION = 0.03
"""A margin for tokens that have no chunk of their own."""
TAIL_DURATION_NS = 100_000_000
"""The kernel acknowledges unread data about 40 ms late, and a server that uses Nagle's algorithm
holds its tokens until then. This is enough time for such a server to catch up."""


def get_min_tail_chunks(forced_token_count: int) -> int:
    """Return the smallest number of final tokens that are read one by one."""
    return max(MIN_TAIL_CHUNKS, int(forced_token_count * TAIL_FRACTION))


def compute_low_water_bytes(
    *, forced_token_count: int, chunk_count: int, bytes_per_chunk: float, chunk_interval_ns: float
) -> int:
    """Return the bytes that may accumulate without including the tail, or 1 for no batching."""
    tail_count = max(
        get_min_tail_chunks(forced_token_count), TAIL_DURATION_NS / max(chunk_interval_ns, 1)
    )
    batch_count = forced_token_count - chunk_count - tail_count
    if batch_count < MIN_BATCH_CHUNKS:
        return 1
    return min(int(batch_count * bytes_per_chunk * LOW_WATER_FRACTION), MAX_LOW_WATER_BYTES)
