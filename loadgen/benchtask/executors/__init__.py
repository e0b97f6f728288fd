"""Executors decide when each request of a stage is sent."""
