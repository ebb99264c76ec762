"""The REST API: shapes and types here, rules in `registry.services`."""
