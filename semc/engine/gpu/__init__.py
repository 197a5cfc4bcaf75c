"""The GPU kernel: a whole program in one Triton launch."""
