"""JAX's arrays and tracers."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from semc.engine.portable.backend import Backend, Body


class _Jax(Backend):
    xp = jnp
    makes_graph = True

    def widest(self, dtype: Any) -> Any:
        """A TPU's float64 is a pair of float32s, with their range."""
        has_float64 = jax.config.read("jax_enable_x64") and jax.default_backend() != "tpu"
        return super().widest(dtype) if has_float64 else dtype

    def take(self, array: Array, index: Any, axis: int) -> Array:
        return array.at[(*[slice(None)] * axis, index)].get(mode="promise_in_bounds")

    def scan(self, body: Body, carried: Array, stacked: Sequence[Array]) -> Sequence[Array]:
        return jax.lax.scan(body, carried, stacked)[1]


JAX_BACKEND = _Jax()
