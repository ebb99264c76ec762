"""Turning a promptfoo configuration into suites. It follows promptfoo 0.126."""
