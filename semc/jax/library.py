"""Reading users' arrays with JAX's operations."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from semc.query.libraries import Library, not_real


class _Jax(Library):
    xp = jnp

    def floats(self, value: Any, what: str) -> Array:
        array = self.beside(value, None, what)
        return array.astype(jnp.promote_types(array.dtype, jnp.float32))

    def beside(self, value: Any, like: Array | None, what: str) -> Array:
        try:
            array = jnp.asarray(value.to_numpy() if hasattr(value, "to_numpy") else value)
        except (TypeError, ValueError) as error:
            raise not_real(what, error) from None
        if jnp.iscomplexobj(array):
            raise not_real(what, f"they are of type {array.dtype}")
        return array

    def cast(self, array: Array, dtype: Any) -> Array:
        return array.astype(dtype)


JAX = _Jax()
