"""Lowering a circuit to a program, and the CPU and GPU kernels that run it."""
