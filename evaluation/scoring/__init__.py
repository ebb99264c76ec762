"""From a case and an answer to a result."""
