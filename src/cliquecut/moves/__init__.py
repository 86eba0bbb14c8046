"""A labelling with its kept flows, the kinds of move, and one step: select, build, cut, price, accept."""
