"""A reader for each trace format."""
