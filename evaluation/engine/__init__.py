"""The one engine: it calls the model and the judge, scores, and tells a recorder."""
