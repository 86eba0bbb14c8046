"""Solvers that improve a labelling by binary moves, and the engine they share. Private."""
