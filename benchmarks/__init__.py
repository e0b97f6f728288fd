"""Performance benchmarks. They are not part of the test suite."""
