"""Fetches the files that a task refers to, and reads their rows."""
