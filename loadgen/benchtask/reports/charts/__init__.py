"""Builds the HTML report's charts as plotly.js figures. report.js applies their common layout."""
