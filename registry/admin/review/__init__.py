"""The queues of runs that wait for a reviewer."""
