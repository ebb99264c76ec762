"""The comparison of a batch with a baseline or with another batch."""
