"""The resolved plan of a run, its steps, and each instance's part of the load."""
