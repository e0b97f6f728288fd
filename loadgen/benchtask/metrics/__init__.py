"""Mergeable histograms and counters, which workers collect and the coordinator adds."""
