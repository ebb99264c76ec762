"""What every call over HTTP needs: an address, a transport, pacing and redaction."""
