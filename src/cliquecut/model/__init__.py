"""What an energy is: the model, its scopes and its costs. Knows no solver. Private."""
