"""Losses and layers for JAX, under `jit`, `grad` and `vmap`. Each loss is per row.

Logits are flat, in a declaration's own shape, or by name. All but the max layer's functions also take
`scores=`, which they are differentiable by, and `lengths=` or `mask=`.

>>> import jax.numpy as jnp, semc, semc.jax
>>> alpha = semc.compile(semc.exactly_one(semc.array("digit", 3)))
>>> round(float(semc.jax.semantic_loss(alpha, jnp.zeros(3))), 4)
0.9808
"""

from semc.engine.portable.backend import portable
from semc.jax.functions import (
    conditioned_loss,
    entropy,
    expected_counts,
    fuzzy_loss,
    hierarchy_loss,
    hierarchy_max,
    marginals,
    mode,
    semantic_loss,
)
from semc.jax.spl import spl_loss, spl_marginals, spl_predict, spl_width
from semc.learn.known_sets import KnownSets, known_sets

__all__ = [
    "KnownSets",
    "conditioned_loss",
    "entropy",
    "expected_counts",
    "fuzzy_loss",
    "hierarchy_loss",
    "hierarchy_max",
    "known_sets",
    "marginals",
    "mode",
    "portable",
    "semantic_loss",
    "spl_loss",
    "spl_marginals",
    "spl_predict",
    "spl_width",
]
