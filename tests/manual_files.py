"""The files that a reader would bring to a page of the manual. Each function is named after its page."""
