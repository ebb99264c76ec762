"""One file for each wire format. They build and read JSON, and do no I/O."""
