"""Logging in, users, groups and API tokens."""
