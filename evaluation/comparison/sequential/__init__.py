"""`repeats: auto`: which runs to ask for next, and the verdict that they reach."""
