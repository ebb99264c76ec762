"""The user's own Python functions, called in child processes."""
