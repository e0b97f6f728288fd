"""The Python API, which the `benchtask` package exports."""
