"""Suite files: reading one, and running it into a report."""
