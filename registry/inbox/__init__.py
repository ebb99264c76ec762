"""Work on its way into the database, as files. Nothing here needs Django.

`evalreg run` writes a journal in the home's inbox, and `services.ingest` makes rows of it.
"""
