"""The calls of PyMaxflow, gco-wrapper, pygco and pydensecrf, in packages named as theirs are."""
