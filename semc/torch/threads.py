"""Lending torch's threads to the engine."""

import ctypes
from contextlib import suppress

import torch

from semc.engine.cpu import threads
from semc.engine.cpu.team import Team


def lend_threads() -> None:
    """Where torch's OpenMP runtime has GNU's entry point, as on Linux. Elsewhere the engine keeps its own."""
    if torch.backends.openmp.is_available():
        with suppress(AttributeError):
            threads.team = Team(ctypes.CDLL(torch._C.__file__).GOMP_parallel, torch.get_num_threads)
