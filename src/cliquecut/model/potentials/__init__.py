"""Clique costs, one family a file. Private."""
