"""Deciding whole variables in one fixed order: how sequences, numbers and scores compile to chains."""

from semc.compiler.sweep.driver import Swept, compile_sweep

__all__ = ["Swept", "compile_sweep"]
