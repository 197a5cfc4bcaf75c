"""Formulas and variables: the one representation that every reader produces."""
