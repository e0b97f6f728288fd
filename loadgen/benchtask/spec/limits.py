"""Size limits of a task. Its status must fit in etcd, and each step's metrics in a ConfigMap."""

from typing import Annotated

from pydantic import Field

MAX_TARGETS = 8
MAX_POINTS = 32
MAX_STAGES = 64
MAX_STEPS = 200
MAX_REPETITIONS = 50
MAX_SEARCHES = 8
MAX_SEARCH_STEPS = MAX_STEPS // MAX_SEARCHES
MAX_CLASSES = 16
# The size of a mix's results, in units of one class's result. A step's own result takes more.
MAX_MIX_SIZE = 247
MIX_STEP_SIZE = 3
MIN_MIX_SEARCH_STEPS = MAX_MIX_SIZE // (MAX_CLASSES + MIX_STEP_SIZE)
MAX_INSTANCES = 100
MAX_WORKERS = 64
MAX_CONCURRENCY = 20_000
MAX_RATE = 100_000
# A search step lasts for several arrivals, and must still fit in MAX_SECONDS.
MIN_SEARCH_RATE = 0.0001
MIN_SPEEDUP = 0.001
MAX_SPEEDUP = 100_000
MAX_REQUESTS = 1_000_000_000
MAX_SECONDS = 7 * 24 * 3600
MAX_TOKENS = 10_000_000
MAX_INLINE_CHARACTERS = 200_000

ResourceName = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
DataKey = Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")]
NonEmptyString = Annotated[str, Field(min_length=1, max_length=1024)]
Url = Annotated[str, Field(max_length=4096)]
PositiveSeconds = Annotated[float, Field(gt=0, le=MAX_SECONDS)]
NonNegativeSeconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
TokenCount = Annotated[int, Field(ge=1, le=MAX_TOKENS)]
Concurrency = Annotated[int, Field(ge=1, le=MAX_CONCURRENCY)]
Rate = Annotated[float, Field(gt=0, le=MAX_RATE)]
SearchRate = Annotated[float, Field(ge=MIN_SEARCH_RATE, le=MAX_RATE)]
Speedup = Annotated[float, Field(ge=MIN_SPEEDUP, le=MAX_SPEEDUP)]
Milliseconds = Annotated[float, Field(gt=0, le=MAX_SECONDS * 1000)]
