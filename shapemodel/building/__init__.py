"""Construction of models from examples or from a kernel."""
