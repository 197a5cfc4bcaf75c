"""Experiments that compare a small NumPy network with and without a constraint."""
