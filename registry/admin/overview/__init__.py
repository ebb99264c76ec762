"""The first page, which shows where each workflow stands."""
