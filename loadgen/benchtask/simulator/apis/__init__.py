"""The simulator's API handlers. A new API needs one module and one entry in `table.py`."""
