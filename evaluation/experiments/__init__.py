"""An experiment: a prompt, and the model and settings to try it with."""
