"""Batches: starting one, following it, and repeating it."""
