"""A model as an explicit factor graph, which the solvers that give bounds share. Private."""
