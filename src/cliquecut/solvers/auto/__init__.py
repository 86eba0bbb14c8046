"""The automatic method, which combines the others. Private."""
