"""A suite from its options to what it found, with the command to type next."""
