"""Probabilities of labels by mean field, and the lattice that blurs for fully connected kernels.

This package shares the solvers' threads, but no `Run`. A `MeanField` holds unary costs and `DenseKernel`s,
each with its `Lattice`; `mean_field` and `compat.pydensecrf` both drive it. A model with terms of its own
goes to `terms/` instead, which calls the same kernels between its sweeps.

Sums are float32, and are added in one order for any number of threads. A probability under 1e-30 may be given
as 0.
"""
