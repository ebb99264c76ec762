"""Every write and state change. The API, the admin and the command line all come here."""
