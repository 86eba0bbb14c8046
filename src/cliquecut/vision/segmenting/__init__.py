"""Segmentation: from a classifier's scores or from strokes, and fitting its settings."""
