"""Minimum cuts and max-flow for binary problems. This private package knows nothing of labels."""
