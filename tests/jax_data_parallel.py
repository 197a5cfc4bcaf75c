"""A training step on two CPU devices, in each of JAX's ways. It prints the ways that pass."""

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import semc
import semc.jax as sj

tag = semc.sequence("tag", 2, ["O", "B-X", "I-X"])
alpha = semc.compile(semc.bio(tag), scores={"step": semc.transitions(tag)})
rng = np.random.default_rng(0)
weights = rng.normal(size=(2, 3, 3)).astype(np.float32)
batch = (
    rng.normal(size=(6, 2, 3)).astype(np.float32),
    np.resize([[1, 2], [0, 1], [2, 2]], (6, 2)),
    np.arange(6) % 2 + 1,
)


def trained(weights, features, labels, lengths):
    """Rows that start with I-X stand for padding."""

    def loss(own):
        rows = sj.conditioned_loss(alpha, features @ own[0], labels, scores={"step": own[1]}, lengths=lengths)
        return rows.sum(where=labels[:, 0] != 2)

    return weights - 0.1 * jax.grad(loss)(weights)


def trained_by_row(weights, *batch):
    """No row's type shows that the batch is sharded."""
    return weights + (jax.vmap(trained_on_one, in_axes=(None, 0, 0, 0))(weights, *batch) - weights).sum(
        axis=0
    )


def trained_on_one(weights, *row):
    return trained(weights, *(array[None] for array in row))


def check(name, axis_type, is_mapped=False, trained=trained):
    mesh, specs = jax.make_mesh((2,), ("rows",), axis_types=(axis_type,)), (P(), *[P("rows")] * 3)
    arrays = [
        jax.device_put(array, NamedSharding(mesh, spec))
        for array, spec in zip((weights, *batch), specs, strict=True)
    ]
    step = (
        jax.shard_map(trained, mesh=mesh, in_specs=specs, out_specs=P())
        if is_mapped
        else lambda *own: trained(*own)
    )
    with jax.set_mesh(mesh):
        compiled = jax.jit(step).lower(*arrays).compile()
    np.testing.assert_allclose(compiled(*arrays), expected, atol=1e-5, equal_nan=False)
    assert "all-gather" not in compiled.as_text() and "f32[6,15]" not in compiled.as_text()
    print(name)


expected = jax.jit(trained)(weights, *batch)
check("auto", AxisType.Auto)
check("explicit", AxisType.Explicit)
check("vmap", AxisType.Explicit, trained=trained_by_row)
check("shard_map", AxisType.Auto, is_mapped=True)
with sj.portable():
    check("portable", AxisType.Explicit)
