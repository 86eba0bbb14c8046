"""A model prepared for solving, behind a plain interface. Only this package reads a model's insides."""
