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
        shardings = [jax.typeof(array).sharding for array in arrays.values()]
        mesh = next((sharding.mesh for sharding in shardings if any(sharding.spec)), None)
        if mesh is None:
            return function(head, outputs, *others)

        def of_arrays(own: dict[int, jax.Array]) -> Any:
            return function(
                head,
                *jax.tree.unflatten(structure, [own.get(place, leaf) for place, leaf in enumerate(leaves)]),
            )

        rows = PartitionSpec(*shardings[0].spec[: _leading_axes(head, outputs)] if 0 in arrays else ())
        return jax.jit(auto_axes(of_arrays, axes=mesh.explicit_axes, out_sharding=NamedSharding(mesh, rows)))(
            arrays
        )

    return cast(F, wrapped)


def _leading_axes(head: Head, outputs: Any) -> int:
    found = []

    def read(own: Any) -> None:
        found.append(len(head.forms.read(JAX, own, "outputs", Context(), width=head.width)[1].batch))

    jax.eval_shape(read, jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), outputs))
    return found[0]
