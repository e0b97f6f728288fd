"""Reads recorded traffic, and replays it."""
