"""The report file, and the answers file beside it."""
