"""Arrays whose type says how they are sharded, as on a mesh from `jax.make_mesh`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import jax
from jax.sharding import NamedSharding, PartitionSpec, auto_axes

from semc.jax.library import JAX
from semc.learn.operation import Head
from semc.query.forms import Context


def on_any_mesh[F: Callable[..., Any]](function: F) -> F:
    """For a function of a head and outputs. Its results are sharded as the outputs' leading axes are.

    Inside, the compiler chooses. Otherwise each array that semc makes would have to state its sharding.
    """

    @wraps(function)
    def wrapped(head: Head, outputs: Any, *others: Any) -> Any:
        leaves, structure = jax.tree.flatten((outputs, *others))
        arrays = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}
        mesh = next((jax.typeof(own).sharding.mesh for own in arrays.values() if _may_be_sharded(own)), None)
        if mesh is None:
            return function(head, outputs, *others)

        def of_arrays(own: dict[int, jax.Array]) -> Any:
            return function(
                head,
                *jax.tree.unflatten(structure, [own.get(place, leaf) for place, leaf in enumerate(leaves)]),
            )

        rows = jax.typeof(arrays[0]).sharding.spec[: _leading_axes(head, outputs)] if 0 in arrays else ()
        by_rows = NamedSharding(mesh, PartitionSpec(*rows))
        return jax.jit(auto_axes(of_arrays, axes=mesh.explicit_axes, out_sharding=by_rows))(arrays)

    return cast(F, wrapped)


def _may_be_sharded(array: jax.Array) -> bool:
    """Under `vmap`, the type does not show the mapped axis, which may be the sharded one."""
    sharding = jax.typeof(array).sharding
    return bool(sharding.mesh.explicit_axes) if isinstance(array, jax.core.Tracer) else any(sharding.spec)


def _leading_axes(head: Head, outputs: Any) -> int:
    found = []

    def read(own: Any) -> None:
        found.append(len(head.forms.read(JAX, own, "outputs", Context(), width=head.width)[1].batch))

    jax.eval_shape(read, jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), outputs))
    return found[0]
