"""Probabilities of labels by mean field, and the lattice that blurs for fully connected kernels."""
