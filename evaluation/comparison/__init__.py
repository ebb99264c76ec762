"""From two sets of results to a verdict."""
