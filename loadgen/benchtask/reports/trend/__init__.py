"""Shows the trends of tasks in a terminal and as a page."""
