"""Losses and layers as PyTorch modules.

>>> import semc, torch
>>> from semc.torch import SemanticLoss
>>> loss = SemanticLoss(semc.exactly_one(semc.array("digit", 3)))
>>> loss(torch.zeros(8, 3))
tensor(0.9808)
"""

from semc.torch.modules import (
    ConstraintLayer,
    EntropyLoss,
    FuzzyLoss,
    HierarchyLayer,
    SemanticLoss,
)
from semc.torch.spl import SemanticProbabilisticLayer

__all__ = [
    "ConstraintLayer",
    "EntropyLoss",
    "FuzzyLoss",
    "HierarchyLayer",
    "SemanticLoss",
    "SemanticProbabilisticLayer",
]
