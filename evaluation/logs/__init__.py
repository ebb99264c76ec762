"""Makes cases of the conversations in logs and traces."""
