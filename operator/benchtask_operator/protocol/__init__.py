"""The names and stored formats that the controller, instances and plugin share."""
