"""From the files of a command to arrays on one grid, and from its results back to files that lie in place."""
