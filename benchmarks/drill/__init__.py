"""Injects faults into running batches, with real processes, and checks that nothing is lost."""
