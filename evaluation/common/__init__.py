"""What every part uses: strict JSON, digests, errors and pieces of sentences."""
