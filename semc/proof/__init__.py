"""Proofs about meaning. Nothing here imports the compilers, so a fault in them cannot hide itself."""
