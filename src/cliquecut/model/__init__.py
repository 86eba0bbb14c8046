"""The description of an energy: the model, its cliques and its costs. It imports no solver. Private."""
