"""The models of a BenchmarkTask, and the loading and validation of manifests."""
