"""How a move is written as a network."""
