"""The Django app: workflows, prompt versions, cases, runs and batches."""

__version__ = "0.3.0"
