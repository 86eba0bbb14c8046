"""Solving a model of Dask arrays block by block. Private."""
