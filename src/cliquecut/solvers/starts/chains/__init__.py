"""A start for second-order priors: messages along whole rows and columns, whose states have a slope.

The state of an edge is a label with a slope of up to S labels, or a jump, which allows any two labels and
pays the prior's cap. A sweep therefore takes time in proportion to the labels, not to their cube. The costs
of all pairs of slopes are read from the cost function. The messages have 16 bits, and give no bound.

Two iterations with S = 1 give a first answer. One sweep of a sample of rows, with S = 8, then shows which
slopes are common, and twelve iterations follow with those. TRW-S leaves many labels tied on these models, so
each chain's share of a belief rises from TRW-S's towards that of belief propagation, which decides them.

The messages see only part of the energy if there are other terms, the prior has no cap, or slopes reach 8.
Listed triples, data for each clique and `Candidates` get no chains. `auto/_chains_first.py` decides which
moves follow.
"""
