"""Prompts, checks, scores and comparisons, as pure code."""
