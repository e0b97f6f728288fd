"""Resolves Service and KServe targets to addresses."""
