"""Structured rules as state machines, and the decision diagrams that they unroll to."""
