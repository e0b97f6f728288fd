"""Reads and writes result files and record files."""
