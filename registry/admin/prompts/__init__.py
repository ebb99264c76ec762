"""Prompt versions."""
