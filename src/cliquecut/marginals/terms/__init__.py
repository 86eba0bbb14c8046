"""Mean field under a model's own terms: pairs, agreement cliques and label-set costs.

It follows Vineet, Warrell and Torr (2012), with these differences:

- Variables take turns, and are not updated all at once.
- Up to three first sweeps count an eighth, a quarter and half of the cliques' costs, lest noise freeze in
  place.
- A large `RobustPn` clique takes its number of dissenters to be normally distributed (`_agreement.py`). A
  large clique that is far from agreement is pulled to one label if that lowers the free energy.
- Variables are tied to a label's presence exactly, not by a penalty (`_presence.py`). A variable speaks for a
  label only as far as both its unary costs and its neighbours do, so that a wrong region cannot support
  itself.
"""
