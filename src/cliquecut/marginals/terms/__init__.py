"""Mean field under a model's own terms: pairs, agreement cliques and label-set costs."""
