"""A problem as an explicit factor graph, and its transforms. Runs no solver. Private."""
