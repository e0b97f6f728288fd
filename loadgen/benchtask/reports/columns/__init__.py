"""The numeric columns of the step tables and of the CSV file."""
