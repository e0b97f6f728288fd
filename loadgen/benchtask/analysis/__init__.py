"""Evaluates step metrics, decides a run's outcome, and compares runs."""
