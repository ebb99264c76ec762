"""Runs: starting one, reading it, and recording a review of it."""
