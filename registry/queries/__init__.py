"""Everything that only reads the registry."""
