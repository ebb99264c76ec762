"""The database as a queue: leases, the worker and the broker that wakes it."""
