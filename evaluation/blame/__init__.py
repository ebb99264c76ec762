"""Finding why cases regressed: a change, the model, or chance."""
