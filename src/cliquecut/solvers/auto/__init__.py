"""The automatic method, and the searches that only it uses. Private."""
