"""Translates a configuration of kubernetes-sigs/inference-perf into a benchtask spec."""
