"""Making rows of the inbox's journals. An ingest is safe to repeat, to kill, and to race."""
