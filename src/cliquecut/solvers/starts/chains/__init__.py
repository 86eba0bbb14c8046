"""A start for second-order priors: messages along whole rows and columns, whose states have a slope."""
