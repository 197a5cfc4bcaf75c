"""Losses and layers as PyTorch modules.

>>> import semc, torch
>>> from semc.torch import SemanticLoss
>>> loss = SemanticLoss(semc.exactly_one(semc.array("digit", 3)))
>>> loss(torch.zeros(8, 3))
tensor(0.9808)
"""

import torch

from semc.constraint import _restored
from semc.engine.portable.backend import portable
from semc.learn.known_sets import KnownSets, known_sets
from semc.torch.modules import (
    ConstraintLayer,
    EntropyLoss,
    FuzzyLoss,
    HierarchyLayer,
    SemanticLoss,
)
from semc.torch.spl import SemanticProbabilisticLayer
from semc.torch.threads import lend_threads

lend_threads()

__all__ = [
    "ConstraintLayer",
    "EntropyLoss",
    "FuzzyLoss",
    "HierarchyLayer",
    "KnownSets",
    "SemanticLoss",
    "SemanticProbabilisticLayer",
    "known_sets",
    "portable",
]

# So that `weights_only` loads a checkpoint that holds these. An artifact is checked data, and runs no code.
torch.serialization.add_safe_globals([_restored, KnownSets])
