"""The Shannon back end: a top-down compiler to decision circuits."""

from semc.compiler.shannon.driver import compile_shannon

__all__ = ["compile_shannon"]
