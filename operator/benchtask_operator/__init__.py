"""Runs BenchmarkTasks in a cluster."""
