"""Measures the load that a language model deployment sustains within its latency targets.

The names below are the Python API. Each is imported on first use, so that commands start quickly.
"""

lazy from benchtask.analysis.comparison.comparison import Comparison
lazy from benchtask.errors import InvalidInputError, RunError
lazy from benchtask.python_api.results import Result, compare, load_result
lazy from benchtask.python_api.run import RunFailedError, run
lazy from benchtask.spec.manifest import BenchmarkTask
lazy from benchtask.spec.task import Spec

__all__ = [
    "BenchmarkTask",
    "Comparison",
    "InvalidInputError",
    "Result",
    "RunError",
    "RunFailedError",
    "Spec",
    "compare",
    "load_result",
    "run",
]
__version__ = "0.2.0"
