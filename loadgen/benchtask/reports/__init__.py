"""Renders results for a terminal and as HTML, CSV, Markdown or JUnit XML, without changing them."""
