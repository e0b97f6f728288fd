"""An instance and its workers: the preflight, the command loop and the step runner."""
