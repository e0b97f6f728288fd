"""Streams the rows of data files. The caller decides what a row means."""
