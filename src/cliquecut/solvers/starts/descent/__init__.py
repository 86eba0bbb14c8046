"""Descent on real values, for smooth costs on ordered labels. Private."""
