"""Deciding whole variables in one fixed order: how sequences, numbers and scores compile to chains."""

from semc.compiler.sweep.driver import Swept, compile_sweep
from semc.compiler.sweep.wide import compile_wide, has_wide_rule

__all__ = ["Swept", "compile_sweep", "compile_wide", "has_wide_rule"]
