"""Telling the team of verdicts: who receives, what is said, and how it gets there."""
