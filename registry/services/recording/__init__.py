"""The engine's work as rows."""
