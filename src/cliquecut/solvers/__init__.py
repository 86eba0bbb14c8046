"""Energy minimisation: `solve`, run control and the solver families. Private."""
