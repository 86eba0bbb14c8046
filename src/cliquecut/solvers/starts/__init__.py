"""Starts: cheap first labellings, which claim nothing. Each is one file here and one row of `auto.STEPS`."""
