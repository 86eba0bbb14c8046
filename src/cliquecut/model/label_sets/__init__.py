"""Costs on the set of labels in use. Private."""
