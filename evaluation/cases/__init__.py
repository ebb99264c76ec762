"""A case: its input, its checks and its digests."""
