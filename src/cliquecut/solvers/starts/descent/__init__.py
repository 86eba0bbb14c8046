"""Descent on real values, for smooth costs on ordered labels. Private.

It serves a `Function` or a `Table` as it does a built-in potential. A variable without data starts from the
nearest that has some. The result is a local minimum, with no bound. Second differences of a sample of cliques
tell how far it can be trusted, and `auto/_descent_first.py` goes on by that: with nothing if the costs are
smooth and rounding costs little, with jumps if it costs more, and with all moves if the costs have corners,
as total variation has.

Under a capped prior a stray variable feels no pull, so there the moves come first, and descent is a second
opinion.
"""
